/* Limits on a profile that is read from a file, and the error message for each limit. */
#pragma once

#define INPUT_SIZE_LIMIT (1ULL << 30)
#define INPUT_TOO_LARGE "it is larger than 1 GiB, which is the limit"

/* Anything may inflate to the first size. Past that, only by this factor. */
#define INPUT_FREE_INFLATION (256ULL << 20)
#define INPUT_INFLATION_FACTOR 200
#define INPUT_INFLATES_TOO_FAR \
    "it decompresses to more than the limit, which is 256 MiB or 200 times its size, and at most " \
    "1 GiB"

#define INPUT_DEPTH_LIMIT 1000000
#define INPUT_TOO_DEEP "a stack has more than 1,000,000 frames, which is the limit"

#define INPUT_INLINE_LIMIT 1024
#define INPUT_TOO_INLINED "a location has more than 1,024 inlined functions, which is the limit"

#define INPUT_FIELD_LIMIT 1024
#define INPUT_TOO_WIDE "a sample has more than 1,024 columns or labels, which is the limit"

/* Distinct call paths and table entries, with inlined calls spelled out. */
#define INPUT_ENTRY_LIMIT 32000000
#define INPUT_TOO_VARIED "it has more than 32 million call paths and names, which is the limit"

/* The depths of all stacks, added up. */
#define INPUT_FRAME_LIMIT 250000000
#define INPUT_TOO_MANY_FRAMES "its stacks have more than 250 million frames, which is the limit"

#define INPUT_TOTAL_LIMIT ((uint64_t)INT64_MAX)
#define INPUT_TOTAL_TOO_HIGH "its values add up to more than 2^63, which is the limit"
