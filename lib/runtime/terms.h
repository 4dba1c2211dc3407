/*
 * The table of language runtimes, with the names that profiles use for their frames and losses.
 * This header contains no code, so lib/profile can include it without depending on any runtime.
 */
#pragma once

/*
 * ROW(X, ID, prefix, name, language, files). `prefix` begins the names of its `_runtime`, `_reader`
 * and its walker or stepper. `name` is its value of --frames, `language` is for messages and
 * markers, and `files` is an extended fnmatch pattern for its program and library.
 */
#define RUNTIMES(ROW, X) CHAINED_RUNTIMES(ROW, X) STEPPED_RUNTIMES(ROW, X)

/* These keep a chain of frames beside the native stack. */
#define CHAINED_RUNTIMES(ROW, X) \
    ROW(X, PYTHON, python, "python", "Python", "?(lib)python[0-9]*") \
    ROW(X, RUBY, ruby, "ruby", "Ruby", "@(ruby*([0-9.])|libruby*)") \
    ROW(X, PHP, php, "php", "PHP", "@(php?(-fpm|-cgi)*([0-9.])|libphp*)")

/* These put their frames on the native stack. */
#define STEPPED_RUNTIMES(ROW, X) \
    ROW(X, JAVA, hotspot, "java", "Java", "@(java|libjvm.so)") \
    ROW(X, JAVASCRIPT, v8, "javascript", "JavaScript", "@(node?(js)|libnode.so*)")

#define RUNTIME_MODULE(name) "[" name "]"

/* X(ID, name, module, marker, files). The marker is for a stack with none of its frames. */
#define RUNTIME_TERMS(X) RUNTIMES(RUNTIME_OWN_TERMS, X)
#define RUNTIME_OWN_TERMS(X, ID, prefix, name, language, files) \
    X(ID, name, RUNTIME_MODULE(name), "[no " language " frames]", files)

/* Rows for lib/profile/loss.h. The first list's reasons leave out some of the runtime's frames. */
#define RUNTIME_CHAIN_LOSSES(X) \
    CHAINED_RUNTIMES(RUNTIME_OWN_CHAIN_LOSSES, X) STEPPED_RUNTIMES(RUNTIME_OWN_FRAME_LOSS, X)
#define RUNTIME_OWN_FRAME_LOSS(X, ID, prefix, name, language, files) \
    X(ID##_CUT_SHORT, TRUNCATED, "unreadable " language " frame")
#define RUNTIME_OWN_CHAIN_LOSSES(X, ID, prefix, name, language, files) \
    X(ID##_TOO_DEEP, TRUNCATED, language " stack too deep") \
    RUNTIME_OWN_FRAME_LOSS(X, ID, prefix, name, language, files) \
    X(ID##_AMBIGUOUS, TRUNCATED, "ambiguous " language " thread")

#define RUNTIME_OTHER_LOSSES(X) RUNTIMES(RUNTIME_OWN_OTHER_LOSSES, X)
#define RUNTIME_OWN_OTHER_LOSSES(X, ID, prefix, name, language, files) \
    X(ID##_UNKNOWN, INCIDENT, "unknown " language " version") \
    X(ID##_UNREADABLE, INCIDENT, language " stack not read") \
    X(ID##_UNNAMED, INCIDENT, language " name not read")
