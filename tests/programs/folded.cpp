// Functions whose code is the same, so that compilers and linkers keep only one of each pair. The
// pair's first is for a type that is never used, and its debug information is what remains.
#include "shapes.h"

#include <cstdlib>
#include <memory>
#include <vector>

struct Unused {  // never: Unused
    long spare;  // never: spare
    long unused; // never: unused
};

struct Partial {
    long count;
    long sum; // somewhere: partial[*].sum
};

struct Account {
    long number;
    long balance; // somewhere: Account.balance | account->balance
};

SCENE void add(long &value)
{
    HIT(value);
}

SCENE void add_to_unused(Unused *unused)
{
    HIT(unused->unused);
}

SCENE void add_to_account(Account *account)
{
    HIT(account->balance);
}

SCENE void never(long count)
{
    std::vector<Unused> unused(2000);
    for (long i = 0; i < count; i++)
        unused.push_back({});
    add_to_unused(unused.data());
    add_to_unused(std::make_shared<Unused>().get());
}

SCENE void grow(long count)
{
    std::vector<Partial> grown;
    for (long i = 0; i < count; i++)
        grown.push_back({});
    add(grown[1].count);
    linger();
}

int main(int argc, char **)
{
    std::vector<Partial> partial(2);
    Account *account = new Account();
    auto joint = std::make_shared<Account>();

    if (argc > 9)
        never(argc);
    add(partial[1].sum);
    add_to_account(account);
    add_to_account(joint.get());
    HIT(account->number);
    grow(argc + 4);
    delete account;
}
