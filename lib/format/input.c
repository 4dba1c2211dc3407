#include "lib/format/input.h"

#include <iconv.h>
#include <regex.h>

#include "lib/format/common/limits.h"
#include "lib/format/encoding/gzip.h"
#include "lib/format/encoding/zstandard.h"
#include "lib/format/pprof/reader.h"
#include "lib/format/text/folded_reader.h"
#include "lib/profile/builder.h"

/* A download of a .gz may have been compressed once more on its way. */
#define LAYER_LIMIT 2
#define HEAD_SIZE 256

/* With --header, perf's comments take up several kilobytes. */
#define PERF_SCRIPT_HEAD_SIZE 32768

#define LEGACY \
    "it is in an older pprof format, not protobuf; convert it with 'go tool pprof -proto'"
#define NOT_READ(what) "it is " what ", and only pprof and folded text can be read"

#define SIGNATURE(bytes, meaning) \
    { \
        bytes, sizeof(bytes) - 1, meaning \
    }

struct signature {
    const char *bytes;
    size_t size;
    const char *meaning;
};

/* Some of these have lines that end in a number, and would pass for folded text. */
static const struct signature other_formats[] = {
    SIGNATURE("\0\0\0\0\0\0\0\0\3\0\0\0", LEGACY),
    SIGNATURE("\0\0\0\0\3\0\0\0", LEGACY),
    SIGNATURE("--- heapz", LEGACY),
    SIGNATURE("--- contention", LEGACY),
    SIGNATURE("--- threadz", LEGACY),
    SIGNATURE("--- mutex", LEGACY),
    SIGNATURE("heap profile:", LEGACY),
    SIGNATURE("goroutine profile:", LEGACY),
    SIGNATURE("threadcreate profile:", LEGACY),
    SIGNATURE("PERFILE2", "it is perf.data; fold the output of 'perf script' first"),
    SIGNATURE("# callgrind format", NOT_READ("callgrind's output")),
    SIGNATURE("# HELP ", NOT_READ("a page of Prometheus metrics")),
    SIGNATURE("<!DOCTYPE", NOT_READ("a web page")),
    SIGNATURE("<?xml", NOT_READ("SVG or other XML")),
    SIGNATURE("{\"", NOT_READ("JSON")),
    SIGNATURE("{\n", NOT_READ("JSON")),
    SIGNATURE("PK\3\4", "it is a zip archive; unpack it first"),
    SIGNATURE("\3757zXZ",
              "it is compressed with xz, and only gzip and zstd can be read; unpack it first"),
};

static const struct signature byte_order_marks[] = {
    SIGNATURE("\xff\xfe\0\0", "UTF-32LE"),
    SIGNATURE("\0\0\xfe\xff", "UTF-32BE"),
    SIGNATURE("\xff\xfe", "UTF-16LE"),
    SIGNATURE("\xfe\xff", "UTF-16BE"),
};

static const char *recognize(struct cursor bytes, const struct signature *signatures, size_t count)
{
    for (const struct signature *signature = signatures; count-- > 0; signature++) {
        if (bytes.left >= signature->size &&
            memcmp(bytes.next, signature->bytes, signature->size) == 0)
            return signature->meaning;
    }
    return NULL;
}

static void replace(struct buffer *storage, struct buffer contents, struct cursor *bytes)
{
    vector_deinit(storage);
    *storage = contents;
    *bytes = cursor_over(storage->items, storage->count);
}

static bool inflate_layers(struct input *input, struct cursor *bytes, struct buffer *storage)
{
    size_t allowed = MAXIMUM(bytes->left * INPUT_INFLATION_FACTOR, INPUT_FREE_INFLATION);
    size_t limit = MINIMUM(allowed, INPUT_SIZE_LIMIT);

    for (int layers = 0; gzip_is_compressed(*bytes) || zstandard_is_compressed(*bytes); layers++) {
        bool is_gzip = gzip_is_compressed(*bytes);
        struct buffer inflated = {0};

        if (layers == LAYER_LIMIT)
            return input_refuse(input, "it is compressed more than twice, which is the limit");

        int error = (is_gzip ? gzip_inflate : zstandard_inflate)(*bytes, limit, &inflated);
        replace(storage, inflated, bytes);
        if (error == -EFBIG)
            return input_refuse(input, INPUT_INFLATES_TOO_FAR);
        if (error)
            return input_refuse(input, "its %s is cut short or damaged", is_gzip ? "gzip" : "zstd");
    }
    return true;
}

/* With no mark, UTF-16 shows by every other byte of its first letters being zero. */
static const char *find_wide_encoding(struct cursor bytes)
{
    const char *marked = recognize(bytes, byte_order_marks, ARRAY_SIZE(byte_order_marks));
    size_t zeros[2] = {0};

    if (marked || bytes.left < 6)
        return marked;

    for (size_t i = 0; i < 6; i++)
        zeros[i % 2] += bytes.next[i] == 0;
    if (zeros[0] + zeros[1] != 3 || (zeros[0] && zeros[1]))
        return NULL;
    return zeros[0] ? "UTF-16BE" : "UTF-16LE";
}

static bool convert_to_utf8(struct input *input, const char *encoding, struct cursor *bytes,
                            struct buffer *storage)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return input_refuse(input, "it is in %s, which this system cannot convert", encoding);

    struct buffer converted = {0};
    vector_reserve(&converted, bytes->left / 2 * 3 + 1);
    char *source = (char *)bytes->next;
    char *target = converted.items;
    size_t room = converted.capacity;
    size_t result = iconv(converter, &source, &bytes->left, &target, &room);

    iconv_close(converter);
    converted.count = converted.capacity - room;
    replace(storage, converted, bytes);
    return result != (size_t)-1 || input_refuse(input, "its %s is cut short or damaged", encoding);
}

/* The start of any pprof is thick with small tags and lengths, even if the rest is missing. */
static bool is_text(struct cursor bytes)
{
    size_t controls = 0;

    for (size_t i = 0; i < MINIMUM(bytes.left, (size_t)HEAD_SIZE); i++)
        controls += bytes.next[i] < ' ' && !strchr("\a\t\n\v\f\r\033", bytes.next[i]);
    return controls < 2 && !memchr(bytes.next, 0, bytes.left);
}

/*
 * Whichever fields were asked for, perf pads an address and a command's name to 16 columns. The
 * three forms are a frame of a call chain, a sample with an address, and a sample without one.
 */
static bool is_perf_script(struct cursor bytes)
{
    static const char lines[] = "^\t[ 0-9a-f]{15}[0-9a-f]( |$)"
                                "|^ [^;]{15} ([^;]* )?[ 0-9a-f]{10}[0-9a-f]{6}( |$)"
                                "|^ [^;]{14}[^; ] [ 0-9/]*[0-9] +[0-9]+ $";
    AUTO_BUFFER struct buffer head = {0};
    regex_t pattern;

    buffer_append(&head, bytes.next, MINIMUM(bytes.left, (size_t)PERF_SCRIPT_HEAD_SIZE));
    if (regcomp(&pattern, lines, REG_EXTENDED | REG_NEWLINE | REG_NOSUB))
        return false;

    bool matches = regexec(&pattern, buffer_text(&head), 0, NULL, REG_NOTEOL) == 0;
    regfree(&pattern);
    return matches;
}

static bool read_into(struct input *input, struct cursor bytes, struct profile *profile)
{
    AUTO_BUFFER struct buffer storage = {0};

    if (!inflate_layers(input, &bytes, &storage))
        return false;
    if (bytes.left == 0)
        return input_refuse(input, "it is empty");

    const char *encoding = find_wide_encoding(bytes);
    if (encoding && !convert_to_utf8(input, encoding, &bytes, &storage))
        return false;

    const char *other = recognize(bytes, other_formats, ARRAY_SIZE(other_formats));
    if (other)
        return input_refuse(input, "%s", other);

    input->is_folded = is_text(bytes);
    if (input->is_folded && is_perf_script(bytes))
        return input_refuse(input,
                            "it is the output of 'perf script'; fold it first, as "
                            "stackcollapse-perf.pl or 'perf script report stackcollapse' do");
    return (input->is_folded ? folded_read : pprof_read)(bytes, input, profile);
}

struct profile *input_read(struct input *input, struct cursor bytes)
{
    AUTO_PROFILE struct profile *profile = profile_create();

    profile->entry_limit = INPUT_ENTRY_LIMIT;
    return read_into(input, bytes, profile) ? profile_seal(TAKE(profile)) : NULL;
}
