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

/* X(language, files, tool): interpreters whose frames smolder cannot read, and a tool that can. */
#define UNREAD_INTERPRETERS(X) \
    X("Ruby", "@(ruby*([0-9.])|libruby*)", "rbspy") \
    X("PHP", "@(php?(-fpm|-cgi)*([0-9.])|libphp*)", "phpspy") \
    X("Perl", "@(perl*([0-9.])|libperl.so*)", "Devel::NYTProf") \
    X("Lua", "@(luajit*|libluajit*)", "luajit -jp")
