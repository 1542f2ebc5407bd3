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
    HIT(order.count); // is: order->count
}

SCENE void in_vector(std::vector<Counted> &all, long i)
{
    HIT(all[i].small); // is: all[*].small | Counted[2].small | Counted.small
}

SCENE void owned(std::unique_ptr<Box<long>> &box)
{
    HIT_THROUGH_CALLS(box->value); // is: box->value | Box<long>.value | Box<long int>.value
}

SCENE void jointly_owned(std::shared_ptr<Counted> &counted)
{
    HIT_THROUGH_CALLS(counted->small); // is: counted->small | Counted.small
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
    linger();
    delete order;
}
