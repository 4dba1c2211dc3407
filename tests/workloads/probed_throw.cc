// Throws through a function, and out of one that catches, on known calls.
#include <cstdio>
#include <stdexcept>
#include <string>

#define KEPT __attribute__((noipa))

namespace shop
{

KEPT void check(int id)
{
    if (id % 3 == 0)
        throw std::runtime_error("a multiple of three");
}

struct Till {
    KEPT int charge(int id) const
    {
        std::string receipt(100, 'x');

        check(id);
        return id + (int)receipt.size();
    }
};

KEPT int attempt(int id)
{
    try {
        return Till().charge(id);
    } catch (const std::exception &) {
        return -1;
    }
}

KEPT int price(int number)
{
    return number;
}

KEPT int price(const char *name, int number)
{
    return *name + number;
}

} // namespace shop

int main()
{
    int failures = 0;

    for (int id = 1; id <= 9; id++)
        failures += shop::attempt(id) < 0;
    std::printf("%d\n", failures + shop::price(0) + shop::price("", 0));
}
