// huge_names SECONDS: main > each<N> > hot<..., N>, whose short symbols demangle to 70 MB each.
#include "spin.h"

template <class First, class Second> struct Pair {};

template <int Depth> struct Doubled {
    using Type = Pair<typename Doubled<Depth - 1>::Type, typename Doubled<Depth - 1>::Type>;
};

template <> struct Doubled<0> {
    using Type = int;
};

template <class Type, int Number> FRAME void hot(Type)
{
    burn(0.002);
}

template <int Number> FRAME void each()
{
    hot<Doubled<22>::Type, Number>({});
    if constexpr (Number > 0)
        each<Number - 1>();
}

int main(int count, char **arguments)
{
    while (thread_seconds() < number_argument(count, arguments, 1, 1))
        each<100>();
    return 0;
}
