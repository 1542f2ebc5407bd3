// Functions and data with C++ names, and with both of the forms that rustc gives to names.
#include "busy.h"

namespace shop
{
long orders;

template <typename T> struct Till {
    __attribute__((noinline)) static void ring()
    {
        BUSY(0.1, BUMP(orders))
    }
};
} // namespace shop

long legacy_total asm("_ZN5store5TOTAL17h0123456789abcdefE");
__attribute__((noinline)) void legacy() asm("_ZN5store6legacy17hfedcba9876543210E");
__attribute__((noinline)) void modern() asm("_RNvCs1234_5store6modern");

void legacy()
{
    BUSY(0.1, BUMP(legacy_total))
}

void modern()
{
    BUSY(0.1, BUMP(legacy_total))
}

int main()
{
    shop::Till<int>::ring();
    legacy();
    modern();
}
