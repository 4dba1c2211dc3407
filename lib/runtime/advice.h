/*
 * What the front ends tell users about each runtime, and how other tools' profiles show it. Like
 * terms.h, it contains no code. A runtime needs a row only in the tables that apply to it.
 */
#pragma once

/* X(ID, remedy): how to get function names from a version that smolder cannot read. */
#define RUNTIME_FALLBACKS(X) \
    X(JAVA, "start the JVM with -XX:+PreserveFramePointer, and run jcmd PID Compiler.perfmap") \
    X(JAVASCRIPT, "start node with --perf-basic-prof --interpreted-frames-native-stack")

/* X(ID, argument, advice): how to get better frames from a process that lacks that argument. */
#define RUNTIME_REFINEMENTS(X) \
    X(JAVA, "-XX:+DebugNonSafepoints", \
      "for exact inlined leaves and lines, start the JVM with -XX:+UnlockDiagnosticVMOptions " \
      "-XX:+DebugNonSafepoints")

/* X(ID, extension): other tools' folded text names its frames with a source file of this kind. */
#define RUNTIME_SOURCE_EXTENSIONS(X) X(PYTHON, ".py")

/*
 * X(fields of struct other_runtime): runtimes whose frames smolder does not read itself. The rows
 * describe what docs/profiles/other-languages.md measured.
 */
#define OTHER_RUNTIMES(X) \
    X(.language = "Perl", .files = "@(perl*([0-9.])|libperl.so*)", \
      .shown = "only the interpreter's own functions are shown", .tool = "Devel::NYTProf") \
    X(.language = "Lua", .files = "@(luajit*|libluajit*)", \
      .shown = "only the interpreter's own functions are shown", .tool = "luajit -jp", \
      .map_flag = "to name compiled traces, build LuaJIT with XCFLAGS=-DLUAJIT_USE_PERFTOOLS", \
      .shown_with_map = "its perf map names compiled traces, but not their callers or " \
                        "interpreted code") \
    X(.language = ".NET", .files = "@(dotnet|libcoreclr.so)", \
      .shown = "its methods have no names", \
      .map_flag = "start the program with DOTNET_PerfMapEnabled=1", \
      .shown_with_map = "its perf map names the methods that the JIT compiled", \
      .code_files = "*.dll", \
      .code_files_remedy = "start the program with DOTNET_ReadyToRun=0, so that the JIT " \
                           "compiles every method") \
    X(.language = "Erlang", .files = "beam?(.*).smp", \
      .shown = "its functions have no names or callers", .map_flag = "start erl with +JPperf map", \
      .shown_with_map = "its perf map names its functions and their callers") \
    X(.language = "Haskell", .files = "libHSrts*", \
      .shown = "only functions that have symbols are named, and their callers are not shown", \
      .linked_function = "scheduleWaitThread", .function_suffix = "_info", \
      .functions = {"Main_*", "*zi[A-Z]*_*"}, \
      .symbol_flag = "compile it with ghc -fexpose-internal-symbols, which GHC 9.0 lacks")
