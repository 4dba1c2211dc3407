// templates SECONDS: spreads its time over a great deal of inlined library code.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <regex>
#include <string>
#include <unordered_map>

#include "spin.h"

// Each instance has code of its own, so that the samples fall on many addresses.
template <int Instance> struct Traits : std::regex_traits<char> {
};

template <int Instance> static size_t churn(std::mt19937 &random)
{
    std::basic_regex<char, Traits<Instance>> pattern(
        "([a-f]+|\\d{1," + std::to_string(2 + random() % 3) + "})[^x\\s]*?(?:0|1)$");
    std::map<std::string, std::deque<double>> groups;
    std::unordered_map<unsigned long, std::string> seen;
    std::vector<std::string> words;
    std::normal_distribution<double> noise;

    for (int i = 0; i < 40; i++)
        words.push_back(seen[random() % 1000] += std::to_string(random()));
    std::stable_sort(words.begin(), words.end(), std::greater<>());

    for (const std::string &word : words) {
        std::smatch match;
        if (std::regex_search(word, match, pattern))
            groups[match[1]].push_front(noise(random));
    }
    return groups.size();
}

int main(int count, char **arguments)
{
    std::mt19937 random(1);
    size_t total = 0;

    while (thread_seconds() < number_argument(count, arguments, 1, 1))
        total += churn<0>(random) + churn<1>(random) + churn<2>(random);
    return total == 0;
}
