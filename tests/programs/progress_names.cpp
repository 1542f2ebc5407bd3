// Two threads call functions whose full names have template arguments and an ABI tag.
#include <chrono>
#include <string>
#include <thread>

namespace app
{

template <typename T> struct Queue {
    __attribute__((noipa)) void push(T item)
    {
        last = item;
    }
    T last;
};

struct Worker {
    __attribute__((noipa)) std::string name() const
    {
        return "worker";
    }
};

} // namespace app

static void work()
{
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
    app::Queue<int> queue{};
    while (std::chrono::steady_clock::now() < end)
        queue.push(static_cast<int>(app::Worker().name().size()));
}

int main()
{
    std::thread one(work), other(work);
    one.join();
    other.join();
}
