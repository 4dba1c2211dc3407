// names SECONDS: spins in a member of a class template.
#include "spin.h"

namespace geometry
{
template <typename Number> struct Grid {
    __attribute__((noinline)) static void relax(Number seconds)
    {
        burn(seconds);
    }
};
} // namespace geometry

int main(int count, char **arguments)
{
    geometry::Grid<double>::relax(number_argument(count, arguments, 1, 1));
    return 0;
}
