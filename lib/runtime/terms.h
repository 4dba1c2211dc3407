/*
 * The table of language runtimes, with the names that profiles use for their frames and losses.
 * This header contains no code, so lib/profile can include it without depending on any runtime.
 */
#pragma once

/*
 * ROW(X, ID, prefix, name, language, files). `prefix` begins the names of its `_runtime`, `_reader`
 * and BPF walker. `name` is its value of --frames, `language` is for messages and markers, and
 * `files` is an extended fnmatch pattern for its program and library.
 */
#define RUNTIMES(ROW, X) ROW(X, PYTHON, python, "python", "Python", "?(lib)python[0-9]*")

#define RUNTIME_MODULE(name) "[" name "]"

/* X(ID, name, module, marker, files). The marker is for a stack with none of its frames. */
#define RUNTIME_TERMS(X) RUNTIMES(RUNTIME_OWN_TERMS, X)
#define RUNTIME_OWN_TERMS(X, ID, prefix, name, language, files) \
    X(ID, name, RUNTIME_MODULE(name), "[no " language " frames]", files)

/* Rows for lib/profile/loss.h. The first list's reasons leave out some of the runtime's frames. */
#define RUNTIME_CHAIN_LOSSES(X) RUNTIMES(RUNTIME_OWN_CHAIN_LOSSES, X)
#define RUNTIME_OWN_CHAIN_LOSSES(X, ID, prefix, name, language, files) \
    X(ID##_TOO_DEEP, TRUNCATED, language " stack too deep") \
    X(ID##_CUT_SHORT, TRUNCATED, "unreadable " language " frame") \
    X(ID##_AMBIGUOUS, TRUNCATED, "ambiguous " language " thread")

#define RUNTIME_OTHER_LOSSES(X) RUNTIMES(RUNTIME_OWN_OTHER_LOSSES, X)
#define RUNTIME_OWN_OTHER_LOSSES(X, ID, prefix, name, language, files) \
    X(ID##_UNKNOWN, INCIDENT, "unknown " language " version") \
    X(ID##_UNREADABLE, INCIDENT, language " stack not read") \
    X(ID##_UNNAMED, INCIDENT, language " name not read")
