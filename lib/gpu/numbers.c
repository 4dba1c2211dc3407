#include "lib/gpu/numbers.h"

#include <ctype.h>

#include "lib/base/hash/index.h"
#include "lib/base/hash/mix.h"
#include "lib/base/vector.h"

#define FOLDED "*"
#define FIELD_LIMIT 4096

/* Each value sets one bit, by its hash. About 500 values set this many of them. */
#define BIT_COUNT 1024
#define PATIENT_BIT_LIMIT 400
#define EAGER_BIT_LIMIT 8

/* A shorter word of hexadecimal digits, such as "fc1", is likelier to be a name. */
#define SHORTEST_HEXADECIMAL 4

/* No more of the following text tells a field, since a name may have been cut short. */
#define SUFFIX_LIMIT 8

struct field {
    uint64_t seen[BIT_COUNT / 64];
    uint32_t seen_count;
    bool is_changing;
};

/* A number, or the place where one has been folded. It is empty at the end of the text. */
struct number {
    const char *begin;
    const char *end;
};

void gpu_numbers_deinit(struct gpu_numbers *numbers)
{
    map_deinit_with_values(&numbers->fields);
}

size_t gpu_numbers_bytes(const struct gpu_numbers *numbers)
{
    return numbers->fields.count * sizeof(struct field) + map_bytes(&numbers->fields);
}

/* Takes in a whole word of hexadecimal digits, as in an address or a UUID. */
static struct number widen(struct number digits, const char *text, const char *from)
{
    struct number word = digits;

    if (word.begin[0] == '0' && word.begin[1] == 'x')
        word.end++;
    while (word.begin > from && isxdigit((uint8_t)word.begin[-1]))
        word.begin--;
    while (isxdigit((uint8_t)*word.end))
        word.end++;

    bool is_whole =
        (word.begin == text || !isalnum((uint8_t)word.begin[-1])) && !isalnum((uint8_t)*word.end);
    return is_whole && word.end - word.begin >= SHORTEST_HEXADECIMAL ? word : digits;
}

static struct number find_number(const char *text, const char *from)
{
    const char *begin = from + strcspn(from, "0123456789" FOLDED);
    const char *end = begin;

    while (isdigit((uint8_t)*end))
        end++;
    if (end == begin)
        return (struct number){begin, *begin ? begin + 1 : begin};
    return widen((struct number){begin, end}, text, from);
}

/* Takes in the text between two numbers. */
static uint64_t extend_context(uint64_t context, const char *begin, const char *end)
{
    for (const char *comma = end; (comma = memrchr(begin, ',', (size_t)(comma - begin)));) {
        if (comma + 2 < end && comma[1] == ' ' && isalpha((uint8_t)comma[2]))
            return hash_bytes(comma, (size_t)(end - comma));
    }
    return hash_mix(context, hash_bytes(begin, (size_t)(end - begin)));
}

static uint64_t field_key(uint64_t context, const char *suffix, const char *next_number)
{
    for (int i = 0; i < SUFFIX_LIMIT && suffix + i < next_number && suffix[i] != ','; i++)
        context = hash_mix(context, (uint8_t)suffix[i]);
    return context;
}

static struct field *add_field(struct gpu_numbers *numbers, uint64_t key)
{
    struct field *field = NEW(struct field);

    /* Those that still change are soon learned again. */
    if (numbers->fields.count == FIELD_LIMIT)
        gpu_numbers_deinit(numbers);
    map_set(&numbers->fields, key, field);
    return field;
}

static void learn(struct field *field, struct number number, uint32_t bit_limit)
{
    uint32_t bit = hash_bytes(number.begin, (size_t)(number.end - number.begin)) % BIT_COUNT;

    if (field->seen[bit / 64] & 1ULL << bit % 64)
        return;
    field->seen[bit / 64] |= 1ULL << bit % 64;
    field->is_changing = ++field->seen_count > bit_limit;
}

static bool is_to_fold(struct gpu_numbers *numbers, uint64_t key, struct number number,
                       enum gpu_folding folding)
{
    struct field *field = map_get(&numbers->fields, key);

    if (folding != GPU_FOLD_KNOWN && !field)
        field = add_field(numbers, key);
    if (folding != GPU_FOLD_KNOWN && !field->is_changing)
        learn(field, number, folding == GPU_FOLD_PATIENTLY ? PATIENT_BIT_LIMIT : EAGER_BIT_LIMIT);
    return folding == GPU_FOLD_ALL || (field && field->is_changing);
}

bool gpu_numbers_fold(struct gpu_numbers *numbers, const char *text, enum gpu_folding folding,
                      char *folded)
{
    const char *from = text;
    uint64_t context = 0;
    bool has_folded = false;

    for (struct number number = find_number(text, text), next; *number.begin; number = next) {
        next = find_number(text, number.end);
        context = extend_context(context, from, number.begin);

        bool folds =
            *number.begin != *FOLDED &&
            is_to_fold(numbers, field_key(context, number.end, next.begin), number, folding);
        folded = mempcpy(folded, from, (size_t)((folds ? number.begin : number.end) - from));
        if (folds)
            *folded++ = *FOLDED;
        has_folded |= folds;
        from = number.end;
    }

    memcpy(folded, from, strlen(from) + 1);
    return has_folded;
}
