// Atomics and locks on the heap, which are touched by the library's code and not by the user's.
#include "shapes.h"

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

struct Account {
    long number;
    std::atomic<long> hits;
    std::mutex lock;
};

struct Job {
    long id, retries;
};

SCENE void use(Account *account, std::list<Job> &jobs)
{
    BUSY(0.05, account->hits++);
    BUSY(0.1, std::lock_guard<std::mutex> held(account->lock));
    BUSY(0.05, BUMP(jobs.front().retries));
}

int main()
{
    Account *account = new Account();
    std::list<Job> jobs(1);

    std::thread(use, account, std::ref(jobs)).join();
    linger();
    delete account;
}
