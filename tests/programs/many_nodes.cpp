// Containers with far more nodes than get a whole stack.
#include "shapes.h"

#include <map>
#include <unordered_map>

int main()
{
    enum { NODES = 20000 };
    std::map<long, long> ordered;
    std::unordered_map<long, long> hashed;

    for (long i = 0; i < NODES; i++) {
        ordered[i] = 0; // line: ordered
        hashed[i] = 0;  // line: hashed
    }
    linger();
    for (long *node : {&ordered[NODES - 1], &hashed[NODES - 1]})
        BUSY(0.05, BUMP(*node));
    linger();
}
