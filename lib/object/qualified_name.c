#include "lib/object/qualified_name.h"

#include <dwarf.h>

#include "lib/base/hash/string_table.h"
#include "lib/base/text.h"

/* Entries may refer to each other in a circle, so these bound the work for one name. */
#define LINK_LIMIT 16
#define NESTING_LIMIT 64
#define STEP_LIMIT 65536

struct writer {
    struct scopes *scopes;
    struct buffer *output;
    size_t end;
    unsigned steps;
    unsigned depth;
};

static void write_name(struct writer *writer, Dwarf_Die entry);
static void write_type_of(struct writer *writer, Dwarf_Die *entry, bool is_parameter);

static void write_text(struct writer *writer, const char *text)
{
    buffer_append(writer->output, text, strnlen(text, writer->end - writer->output->count));
}

static bool take_step(struct writer *writer)
{
    return writer->steps++ < STEP_LIMIT && writer->depth < NESTING_LIMIT &&
           writer->output->count < writer->end;
}

static bool follow(Dwarf_Die *entry, unsigned link, Dwarf_Die *result)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr(entry, link, &attribute), result);
}

static bool find_type(Dwarf_Die *entry, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type);
}

/* Steps from an instance to its definition, and from that to its declaration. */
static bool step_to_origin(Dwarf_Die *entry)
{
    Dwarf_Die next;
    bool is_found = follow(entry, DW_AT_abstract_origin, &next) ||
                    follow(entry, DW_AT_specification, &next) ||
                    follow(entry, DW_AT_signature, &next);

    if (is_found)
        *entry = next;
    return is_found;
}

/* Only the declaration lies within the scopes that the source has. */
static Dwarf_Die find_declaration(Dwarf_Die entry)
{
    for (int i = 0; i < LINK_LIMIT && step_to_origin(&entry); i++)
        continue;
    return entry;
}

/* An instance may lack some parameters, and a declaration has none if its class is in a type unit.
 */
static Dwarf_Die find_parameters(Dwarf_Die entry)
{
    Dwarf_Die found = entry;

    for (int i = 0; i < LINK_LIMIT && step_to_origin(&entry); i++) {
        if (dwarf_haschildren(&entry) > 0)
            found = entry;
    }
    return found;
}

static bool is_class(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* A class with no name, and an `operator()` or a destructor as only a lambda's can be named. */
static bool is_closure(Dwarf_Die *entry)
{
    Dwarf_Die member;

    if (!is_class(dwarf_tag(entry)) || dwarf_diename(entry))
        return false;

    for (int end = dwarf_child(entry, &member); !end; end = dwarf_siblingof(&member, &member)) {
        const char *name = dwarf_diename(&member);

        if (name && (text_starts_with(name, "operator()") || strstr(name, "<lambda>")))
            return true;
    }
    return false;
}

/* Counts the unnamed classes of one kind in a scope and its blocks, up to and with `last`. */
static unsigned count_unnamed(struct writer *writer, Dwarf_Die *scope, Dwarf_Die *last,
                              bool closures)
{
    unsigned count = 0;
    Dwarf_Die child;

    writer->depth++;
    for (int end = dwarf_child(scope, &child);
         !end && child.addr <= last->addr && writer->depth < NESTING_LIMIT;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            count += count_unnamed(writer, &child, last, closures);
        else
            count += is_class(tag) && !dwarf_diename(&child) && is_closure(&child) == closures;
    }
    writer->depth--;
    return count;
}

static void write_unnamed(struct writer *writer, Dwarf_Die *entry, Dwarf_Die *scope)
{
    bool is_lambda = is_closure(entry);
    Dwarf_Die unit;
    char text[48];

    if (!scope)
        scope = dwarf_diecu(entry, &unit, NULL, NULL);

    unsigned number =
        is_class(dwarf_tag(entry)) ? count_unnamed(writer, scope, entry, is_lambda) : 0;
    snprintf(text, sizeof(text), "{%s#%u}", is_lambda ? "lambda" : "unnamed type", number);
    write_text(writer, number ? text : "{unnamed type}");
}

static const char *usual_spelling(const char *name)
{
    static const char *const spellings[][2] = {
        {"short int", "short"},         {"short unsigned int", "unsigned short"},
        {"long int", "long"},           {"long unsigned int", "unsigned long"},
        {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        if (strcmp(name, spellings[i][0]) == 0)
            return spellings[i][1];
    }
    return name;
}

static const char *suffix_of(int tag)
{
    switch (tag) {
    case DW_TAG_pointer_type:
        return "*";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    case DW_TAG_const_type:
        return " const";
    case DW_TAG_volatile_type:
        return " volatile";
    case DW_TAG_array_type:
        return " []";
    case DW_TAG_ptr_to_member_type:
        return " ::*";
    case DW_TAG_typedef:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return "";
    default:
        return NULL;
    }
}

static bool is_artificial(Dwarf_Die *entry)
{
    return dwarf_hasattr_integrate(entry, DW_AT_artificial);
}

/* Returns how many have been written, of which `count` were before. */
static size_t write_list(struct writer *writer, Dwarf_Die *owner, size_t count)
{
    Dwarf_Die child;

    writer->depth++;
    for (int end = dwarf_child(owner, &child); !end && take_step(writer);
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_GNU_formal_parameter_pack) {
            count = write_list(writer, &child, count);
        } else if (tag == DW_TAG_unspecified_parameters) {
            write_text(writer, count++ > 0 ? ", ..." : "...");
        } else if (tag == DW_TAG_formal_parameter && !is_artificial(&child)) {
            write_text(writer, count++ > 0 ? ", " : "");
            write_type_of(writer, &child, true);
        }
    }
    writer->depth--;
    return count;
}

static void write_function_type(struct writer *writer, Dwarf_Die *type, const char *middle)
{
    write_type_of(writer, type, false);
    write_text(writer, middle);
    write_list(writer, type, 0);
    write_text(writer, ")");
}

/* As in `typedef struct { ... } point`, where the typedef is the only name. */
static bool names_its_target(Dwarf_Die *type, Dwarf_Die *target)
{
    int tag = dwarf_tag(target);

    return dwarf_tag(type) == DW_TAG_typedef && (is_class(tag) || tag == DW_TAG_enumeration_type) &&
           !dwarf_diename(target) && !dwarf_hasattr(target, DW_AT_signature) && !is_closure(target);
}

/* A parameter's own `const` is no part of its function's name. */
static void write_type(struct writer *writer, Dwarf_Die *type, bool is_parameter)
{
    int tag = dwarf_tag(type);
    const char *suffix = suffix_of(tag);
    Dwarf_Die target;
    bool has_target = find_type(type, &target);

    if (tag == DW_TAG_subroutine_type) {
        write_function_type(writer, type, " (");
    } else if (tag == DW_TAG_pointer_type && has_target &&
               dwarf_tag(&target) == DW_TAG_subroutine_type) {
        write_function_type(writer, &target, " (*)(");
    } else if (!suffix || (has_target && names_its_target(type, &target))) {
        write_name(writer, *type);
    } else {
        bool is_dropped =
            is_parameter && (!*suffix || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type);

        write_type_of(writer, type, is_dropped);
        write_text(writer, is_dropped ? "" : suffix);
    }
}

static void write_type_of(struct writer *writer, Dwarf_Die *entry, bool is_parameter)
{
    Dwarf_Die type;

    writer->depth++;
    if (!find_type(entry, &type))
        write_text(writer, "void");
    else if (take_step(writer))
        write_type(writer, &type, is_parameter);
    writer->depth--;
}

/* g++ makes `this` a constant itself, so what counts is a `const` behind the pointer. */
static bool is_const_method(Dwarf_Die *function)
{
    Dwarf_Die entry;
    int end = dwarf_child(function, &entry);

    while (!end && dwarf_tag(&entry) != DW_TAG_formal_parameter)
        end = dwarf_siblingof(&entry, &entry);
    if (end || !is_artificial(&entry))
        return false;

    for (int i = 0; i < LINK_LIMIT && find_type(&entry, &entry); i++) {
        if (dwarf_tag(&entry) == DW_TAG_pointer_type)
            return find_type(&entry, &entry) && dwarf_tag(&entry) == DW_TAG_const_type;
    }
    return false;
}

static void write_signature(struct writer *writer, Dwarf_Die entry, bool is_member)
{
    Dwarf_Die function = find_parameters(entry);
    size_t start = writer->output->count;

    write_text(writer, "(");
    size_t count = write_list(writer, &function, 0);
    write_text(writer, is_const_method(&function) ? ") const" : ")");

    /* With -g1 no function has types, so an empty list might be false. */
    if (count == 0 && !is_member && !dwarf_hasattr_integrate(&function, DW_AT_type))
        writer->output->count = start;
}

/* Such as `main`, and what is `extern "C"`. */
static bool is_unmangled(Dwarf_Die *function)
{
    return dwarf_hasattr(function, DW_AT_external) &&
           !dwarf_hasattr(function, DW_AT_linkage_name) &&
           !dwarf_hasattr(function, DW_AT_MIPS_linkage_name);
}

static void write_name(struct writer *writer, Dwarf_Die entry)
{
    Dwarf_Die declaration = find_declaration(entry);
    const char *name = dwarf_diename(&declaration);
    int tag = dwarf_tag(&declaration);
    Dwarf_Die parent;
    bool has_parent = scopes_find_parent(writer->scopes, &declaration, &parent);

    writer->depth++;
    if (has_parent && tag != DW_TAG_base_type && take_step(writer)) {
        write_name(writer, parent);
        write_text(writer, "::");
    }

    if (name)
        write_text(writer, usual_spelling(name));
    else if (tag == DW_TAG_namespace)
        write_text(writer, "(anonymous namespace)");
    else if (take_step(writer))
        write_unnamed(writer, &declaration, has_parent ? &parent : NULL);

    if (tag == DW_TAG_subprogram && (has_parent || !is_unmangled(&declaration)))
        write_signature(writer, entry, has_parent && is_class(dwarf_tag(&parent)));
    writer->depth--;
}

bool qualified_name_append(struct scopes *scopes, Dwarf_Die function, struct buffer *output)
{
    struct writer writer = {scopes, output, output->count + STRING_LIMIT};

    if (!dwarf_diename(&function))
        return false;
    write_name(&writer, function);
    return true;
}
