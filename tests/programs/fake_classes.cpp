// Never run: made-up recordings of it touch its classes.
struct Root {
    long id;
};

struct Diamond : virtual Root {
    long count;
};

struct Callbacks {
    void (Root::*method)();
    long Root::*field;
    int (*function)(int);
};

Diamond diamond;
Callbacks callbacks;

extern "C" void first(long *word)
{
    *word = 1;
}

extern "C" void make_pair()
{
}

int main()
{
}
