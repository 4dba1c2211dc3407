/*
 * The protocol for inspectors: their jobs and their answers. A job carries everything that it
 * needs, including files, so that a new inspector can take it over. An inspector reads hostile
 * files, so its answers are validated like any other input. In an unwinding or symbolization job, a
 * file may arrive as a parcel (parcel.h).
 */
#pragma once

#include "bpf/abi.h"
#include "lib/object/identity.h"
#include "lib/runtime/stepper.h"

/* An inspector that spends this long on one job ends itself, in case nobody else is left to. */
#define INSPECTOR_JOB_SECONDS 60

enum inspector_message {
    /*
     * struct unwind_job, any stepper_job, its files, its mappings in order, any code, each
     * stack_part with its bytes, and the stack; a descriptor a file, then one for a stepper's
     * memory.
     */
    INSPECTOR_UNWIND = 1,
    /* Before the answer: the handle of the file being read, which is to blame for a crash. */
    INSPECTOR_READING,
    /* Before the answer: struct chunk_header and the chunk's words. */
    INSPECTOR_CHUNK,
    /* Before the answer: struct recognition, for each file that asked for one. */
    INSPECTOR_RECOGNISED,
    /* Before the answer: struct survey, if a stepper_job asked for it. */
    INSPECTOR_SURVEYED,
    /* struct unwind_result, the stepped frames, and the native frames. */
    INSPECTOR_UNWOUND,

    /*
     * For the unwinder: struct stepper_job and stepped frames; the process's memory. The answer has
     * the same type, and a decoded_function for each frame, or if that would be very long, for the
     * first few. One that could not be read has no name.
     */
    INSPECTOR_DESCRIBE_CODE,

    /* struct describing_job; the file's descriptor. */
    INSPECTOR_DESCRIBE,
    /*
     * struct file_description, then as strings: the build id, the debug link, and the build id and
     * path of dwz's file. Empty if the file has changed.
     */
    INSPECTOR_DESCRIBED,

    /* struct naming_job and addresses; a descriptor for each of its files. */
    INSPECTOR_NAME,
    /*
     * struct naming_result, and a struct named_address for each address, or if that would be very
     * long, for the first few. Empty if a file has changed.
     */
    INSPECTOR_NAMED,

    /* Strings. The answer has the same type, and each one's readable form. */
    INSPECTOR_DEMANGLE,

    /*
     * A file's descriptor. The answer has the same type, and strings: the build id, the RPATH, the
     * RUNPATH and each library that it needs. It is empty unless the file is native ELF.
     */
    INSPECTOR_LIST_NEEDS,

    /* An enum place_kind as a uint32_t, a provider and a name; the file, and any debug file. */
    INSPECTOR_LOCATE,
    /* struct location, a remark for the user, and each located_site. */
    INSPECTOR_LOCATED,

    /* Handles of files to unmap. The collector sends it to any role, and there is no answer. */
    INSPECTOR_RELEASE,

    /* Each function_record with its bytes. The answer has the same type, and each decoded_function.
     */
    INSPECTOR_DECODE,

    /*
     * struct tasks_job; the file that may hold a runtime, and the process's memory. The answer has
     * the same type, and lib/runtime/task_answer.h describes it.
     */
    INSPECTOR_READ_TASKS,
};

enum place_kind {
    PLACE_ENTRY,
    PLACE_RETURN,
    PLACE_USDT,
};

enum location_status {
    LOCATION_FOUND,
    /* The remark, if there is one, lists names that are like it. */
    LOCATION_ABSENT,
    LOCATION_AMBIGUOUS,
    /* It is there, but cannot be probed safely. */
    LOCATION_REFUSED,
};

struct location {
    uint32_t status;
    uint32_t is_go;
};

struct located_site {
    /* In the file. The semaphore's is 0 if there is none. */
    uint64_t offset;
    uint64_t semaphore;
    struct probe_trigger trigger;
    /* Where the register lies that a one-byte instruction pushes, or PROBE_NO_WORD. */
    uint16_t pushes;
    /* The function leaves here by a jump that cannot be followed, so its result is not known. */
    uint16_t is_early;
    /* From a USDT note. */
    uint32_t operand_count;
    struct probe_fetch operands[PROBE_ARGUMENT_LIMIT];
};

/* In a mapping: its file was not sent, so the walk is to stop there and ask for it. */
#define FILE_NOT_SENT UINT32_MAX

struct job_file {
    uint32_t handle;
    /* Even closing it may wait for a server. */
    uint16_t may_hang;
    uint16_t is_parcel;
    uint32_t needs_recognition;
    struct file_identity identity;
};

#define OTHER_STACK_LIMIT 12

struct stack_part {
    uint64_t address;
    uint64_t size;
};

struct unwind_job {
    uint64_t id;
    struct unwind_state state;
    uint64_t stack_address;
    /* As in struct sample_record. */
    uint64_t stack_top_address;
    uint64_t stack_size;
    uint64_t readable_pages;
    struct loop_hints hints;
    /* As in struct code_snapshot. */
    uint64_t code_address;
    uint64_t code_asked_for;
    uint32_t code_size;
    uint32_t may_ask_for_code;
    uint32_t other_stack_count;
    uint32_t has_stepper;
    /* 0 if the job is only to recognise files. */
    uint32_t frame_limit;
    /* Changes whenever the collector drops chunks, which are then worth sending again. */
    uint32_t pool_epoch;
    uint32_t file_count;
    uint32_t mapping_count;
};

/* A process whose runtime has a stepper. */
struct stepper_job {
    struct runtime_facts facts;
    uint64_t bias;
    uint64_t mark;
    /* What the inspector keeps its notes under, and the handle of the runtime's file. */
    uint32_t handle;
    uint32_t file;
    /* The thread that the frames are of. */
    uint32_t tid;
    uint16_t wants_survey;
    /* As in struct step. */
    uint16_t is_stopped;
};

struct tasks_job {
    struct job_file file;
    /* Of the file's mapping. */
    uint64_t bias;
    /* What the inspector keeps its notes under. */
    uint32_t handle;
    /* As in struct task_reading. */
    uint32_t budget;
    /* As in struct task_program. */
    uint64_t own_pid;
};

struct survey {
    /* An enum survey_result. */
    uint64_t result;
    char version[RUNTIME_VERSION_SIZE];
    struct runtime_stepper stepper;
};

struct recognition {
    uint64_t handle;
    struct runtime_facts facts;
};

struct chunk_header {
    struct chunk_key key;
    uint32_t row_count;
};

struct unwind_result {
    uint64_t id;
    struct unwind_state state;
    uint32_t status;
    uint32_t stepped_frame_count;
    /* Code that the stepper found may have taken the place of other code, up to this time. */
    uint64_t replaced_until;
    /* For UNWIND_BEYOND_COPY: what it could not read. */
    uint64_t missed_address;
};

struct describing_job {
    struct file_identity identity;
    uint64_t wants_checksum;
};

struct file_description {
    uint32_t is_elf;
    uint32_t has_dwarf;
    uint32_t has_symbols;
    uint32_t link_checksum;
    uint32_t checksum;
};

enum naming_kind {
    NAMING_ELF,
    NAMING_PERF_MAP,
};

/* The file itself, then if they were found, its debug file and dwz's file. */
#define NAMING_FILE_LIMIT 3

struct naming_job {
    uint32_t handle;
    uint16_t kind;
    /* Whether the file lies in the host's /usr. */
    uint16_t is_of_system;
    /* Until when to read DWARF, or 0 to read none. */
    uint64_t dwarf_deadline;
    struct file_identity identities[NAMING_FILE_LIMIT];
};

struct naming_result {
    uint32_t is_deleted;
    /* The names are those of its symbols. */
    uint32_t is_dwarf_too_large;
};

#define INLINE_DEPTH_LIMIT 256

/* Followed by its symbols, outermost first. */
struct named_address {
    /* For code with no name: where its function begins, as far as is known. */
    uint64_t function_start;
    uint32_t symbol_count;
    /* Not 0 if asking again may give another answer. */
    uint16_t is_provisional;
    /* Not 0 if it has no name because its perf map could not be read. */
    uint16_t is_unread;
};

/* Followed by the name, the name before demangling and the source file, as strings. */
struct named_symbol {
    uint32_t line;
    uint32_t start_line;
};
