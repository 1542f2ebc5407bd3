// One unit of a large C++ program. It defines nothing global, so it can be linked in many times.
#include <atomic>
#include <functional>
#include <map>
#include <regex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

using Work = void(int thread);

inline std::vector<Work *> &all_work()
{
    static std::vector<Work *> work;
    return work;
}

#ifdef MAIN
int main()
{
    for (Work *work : all_work()) {
        std::thread other(work, 1);
        work(0);
        other.join();
    }
}
#else
namespace
{

struct alignas(64) Totals {
    std::atomic<long> matched, missed;
} totals;

void work(int thread)
{
    std::map<std::string, std::vector<int>> ordered;
    std::unordered_map<int, std::function<bool(const std::string &)>> tests;
    tests[0] = [pattern = std::regex("[0-9]*7")](const std::string &text) {
        return std::regex_match(text, pattern);
    };
    for (int i = 0; i < 5000; i++) {
        std::string text = std::to_string(i);
        ordered[text].push_back(tests[0](text));
    }
    for (int i = 0; i < 500000; i++)
        (thread ? totals.matched : totals.missed)++;
}

const bool registered = (all_work().push_back(work), true);

} // namespace
#endif
