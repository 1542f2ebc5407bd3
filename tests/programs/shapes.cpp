// Globals and heap blocks in C++.
#include "shapes.h"

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

struct Empty {
};

struct Counted {
    long count;
    int small;
};

struct Tagged {
    virtual ~Tagged() = default;
    long tag = 0;
    int spare = 0;
};

struct Order : Empty, Tagged, Counted {
    static long total;
    long price = 0;

    SCENE void raise()
    {
        HIT(price); // is: this->price
    }
};

struct Packed : Tagged {
    int in_tail = 0;
};

struct Shared : virtual Counted {
    long own = 0;
};

template <typename T> struct Box {
    int label;
    T value;
};

struct Guarded {
    long before;
    std::atomic<long> hits;
    std::mutex lock;
};

long Order::total;

namespace shop
{
Order order;
Packed packed;
Shared shared;
Box<Box<long>> boxes;
std::array<Counted, 4> shelves;
Guarded guarded;
} // namespace shop

SCENE void globals()
{
    static Counted calls;

    HIT(shop::order.count);               // is: shop::order.count
    HIT(shop::packed.in_tail);            // is: shop::packed.in_tail
    HIT(shop::shared.count);              // is: shop::shared+0x10
    HIT(Order::total);                    // is: Order::total
    HIT(shop::boxes.value.value);         // is: shop::boxes.value.value
    HIT(shop::shelves[2].small);          // is: shop::shelves[2].small
    HIT(*(long *)&shop::guarded.hits);    // is: shop::guarded.hits
    HIT(((int *)&shop::guarded.lock)[2]); // is: shop::guarded.lock
    HIT(calls.small);                     // is: globals()::calls.small | globals::calls.small
}

SCENE void by_reference(Order &order)
{
    HIT(order.count); // is: order.count
}

SCENE void in_vector(std::vector<Counted> &all, long i)
{
    HIT(all[i].small); // is: all[*].small
}

SCENE void owned(std::unique_ptr<Box<long>> &box)
{
    HIT_THROUGH_CALLS(box->value); // is: box->value | Box<long>.value | Box<long int>.value
}

SCENE void jointly_owned(std::shared_ptr<Counted> &counted)
{
    HIT_THROUGH_CALLS(counted->small); // is: counted->small | Counted.small
}

enum class Side { bid, ask, Count };
std::array<long, static_cast<int>(Side::Count)> sized_by_cast;
enum Stage { Parse, Plan, Run, Stages };
std::array<long, Stages> stages;

// These know only the address, so the allocation must tell the rest. They differ, so that they are
// not folded.
SCENE void in_plain_array(long &value)
{
    HIT(value); // is: cells[*].count | Counted[*].count
}

SCENE void in_matrix(long &value)
{
    BUSY(0.03, BUMP(value)); // is: rows[*][*] | value
}

SCENE void in_owned_array(long &value)
{
    BUSY(0.035, BUMP(value)); // is: slots[*].count
}

SCENE void allocated(long i)
{
    Counted *cells = new Counted[4]();
    std::vector<std::vector<long>> rows(3, std::vector<long>(5));
    auto slots = std::make_unique<Counted[]>(i + 2);

    HIT(stages[i]);        // is: stages[Run] | stages[2]
    HIT(sized_by_cast[1]); // is: sized_by_cast[1]
    in_plain_array(cells[i].count);
    in_matrix(rows[1][i]);
    in_owned_array(slots[i].count);
    linger();
    delete[] cells;
}

struct Stripe {
    long held = 0;

    SCENE void take()
    {
        BUSY(0.04, BUMP(held)); // is: Striped.stripes[2].held | reserved[*].held
    }
};

struct Striped {
    Stripe stripes[3];
    long size = 1;
};

SCENE void methods(long i)
{
    auto *striped = new Striped;
    std::vector<Stripe> reserved;

    reserved.reserve(4);
    reserved.resize(i);
    striped->stripes[i].take();
    reserved[1].take();
    linger();
    delete striped;
}

SCENE void captured(long i)
{
    Counted totals[4] = {};
    auto add = [&totals, i]() SCENE {
        HIT(totals[i].count); // is: totals[*].count
    };

    add();
}

int main()
{
    std::vector<Counted> all(5);
    auto box = std::make_unique<Box<long>>();
    auto counted = std::make_shared<Counted>();
    Order *order = new Order;
    long two = 2;

    HIDE(two);
    globals();
    order->raise();
    by_reference(*order);
    in_vector(all, two);
    owned(box);
    jointly_owned(counted);
    captured(two);
    methods(two);
    allocated(two);
    delete order;
}
