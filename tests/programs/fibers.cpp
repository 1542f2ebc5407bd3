// Boost's fibers, on small stacks with guard pages, allocate and pass strings along.
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdio>
#include <string>
#include <vector>

int main()
{
    namespace context = boost::context;
    std::vector<context::fiber> fibers;
    size_t total = 0;
    for (size_t i = 0; i < 200; i++)
        fibers.emplace_back(std::allocator_arg, context::protected_fixedsize_stack(16384),
                            [&total, i](context::fiber &&caller) {
                                for (size_t turn = 0; turn < 1000; turn++) {
                                    const std::string text(20 + (i + turn) % 300, 'x');
                                    caller = std::move(caller).resume();
                                    total += text.size();
                                }
                                return std::move(caller);
                            });
    while (fibers.front())
        for (auto &fiber : fibers)
            fiber = std::move(fiber).resume();
    printf("%zu\n", total);
}
