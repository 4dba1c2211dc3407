// huge_names SECONDS: main > each<N> > hot<N, ...>, whose short symbols demangle to 70 MB each.
// COUNT is how many there are, and STEP the seconds that each takes.
#include "spin.h"

#ifndef COUNT
#define COUNT 100
#endif

#ifndef STEP
#define STEP 0.002
#endif

template <class First, class Second> struct Pair {
};

template <int Depth> struct Doubled {
    using Type = Pair<typename Doubled<Depth - 1>::Type, typename Doubled<Depth - 1>::Type>;
};

template <> struct Doubled<0> {
    using Type = int;
};

template <int Number, class Type> FRAME void hot(Type)
{
    burn(STEP);
}

template <int Number> FRAME void each()
{
    hot<Number, Doubled<22>::Type>({});
    if constexpr (Number > 0)
        each<Number - 1>();
}

int main(int count, char **arguments)
{
    while (thread_seconds() < number_argument(count, arguments, 1, 1))
        each<COUNT>();
    return 0;
}
