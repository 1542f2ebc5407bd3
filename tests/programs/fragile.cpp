// C++ that a careless heap hook would harm. It is a program, and also a plugin for a C program.
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <new>
#include <string>

#ifdef OWN_OPERATORS
void *operator new(size_t size)
{
    puts("its own new");
    void *block = malloc(size);
    return block ? block : throw std::bad_alloc();
}

void operator delete(void *block) noexcept
{
    free(block);
}
#endif

extern "C" void plugin_run()
{
    dlopen("/nonexistent/plugin.so", RTLD_NOW);
    std::string message(100, '.');
    puts((message + dlerror()).c_str());

    volatile size_t too_much = size_t(1) << 60;
    std::set_new_handler([] {
        puts("the handler ran");
        std::set_new_handler(nullptr);
    });
    try {
        void *volatile block = operator new(too_much);
        operator delete(block);
    } catch (const std::bad_alloc &) {
        puts("bad_alloc was caught");
    }
    puts(operator new(too_much, std::nothrow) ? "it got too much" : "nothrow gave nothing");
}

int main()
{
    plugin_run();
}
