#include "lib/trace/export/sink.h"

#include "lib/base/file.h"
#include "lib/base/log.h"

#define BLOCK_SIZE 65536

static int explain(const struct trace_sink *sink)
{
    return log_error(sink->error, "cannot write %s: %s; choose another path with -o", sink->path,
                     strerror(-sink->error));
}

int trace_sink_init(struct trace_sink *sink, const char *path, bool compresses)
{
    *sink = (struct trace_sink){.path = path, .compresses = compresses};
    if (compresses)
        gzip_writer_init(&sink->gzip, &sink->pending);

    sink->error = staged_file_init(&sink->file, path);
    return sink->error ? explain(sink) : 0;
}

static void flush(struct trace_sink *sink)
{
    if (!sink->error)
        sink->error =
            file_write_all(sink->file.descriptor, sink->pending.items, sink->pending.count);
    sink->pending.count = 0;
}

void trace_sink_write(struct trace_sink *sink, const void *bytes, size_t size)
{
    if (sink->compresses)
        gzip_write(&sink->gzip, bytes, size);
    else
        buffer_append(&sink->pending, bytes, size);
    if (sink->pending.count >= BLOCK_SIZE)
        flush(sink);
}

static void end_compression(struct trace_sink *sink)
{
    if (sink->compresses)
        gzip_writer_finish(&sink->gzip);
    sink->compresses = false;
}

int trace_sink_commit(struct trace_sink *sink)
{
    end_compression(sink);
    flush(sink);
    if (!sink->error)
        sink->error = staged_file_commit(&sink->file);

    /* A reader such as head may stop when it has seen enough. */
    if (sink->error && sink->error != -EPIPE)
        return explain(sink);
    if (sink->file.target)
        log_message("wrote %s", sink->path);
    return 0;
}

void trace_sink_deinit(struct trace_sink *sink)
{
    end_compression(sink);
    staged_file_deinit(&sink->file);
    vector_deinit(&sink->pending);
}
