#include "wire/pickle.h"

#include "base/numbers.h"

typedef struct machine {
    bytes rest;
    size_t source_size;
    arena *arena;
    nnprobe_error *err;
    LIST_OF(pickle_object *) stack;
    LIST_OF(size_t) marks;
    LIST_OF(pickle_object *) memo;
} machine;

static nnprobe_status take_number(machine *m, size_t width, uint64_t *out)
{
    return bytes_take_uint(&m->rest, width, out, m->err);
}

static nnprobe_status take_line(machine *m, bytes *out)
{
    const uint8_t *end = m->rest.size ? memchr(m->rest.data, '\n', m->rest.size) : NULL;
    if (!end)
        return error_invalid(m->err, "a name is cut short");
    TRY(bytes_take(&m->rest, (size_t)(end - m->rest.data) + 1, out, m->err));
    out->size--;
    return NNPROBE_OK;
}

static nnprobe_status push(machine *m, pickle_object object)
{
    pickle_object *kept = arena_copy(m->arena, &object, 1, sizeof object);
    TRY_ALLOC(kept && LIST_PUSH(m->arena, &m->stack, kept), m->err);
    return NNPROBE_OK;
}

static nnprobe_status need(machine *m, size_t count)
{
    return m->stack.count >= count ? NNPROBE_OK : error_invalid(m->err, "its stack runs empty");
}

static pickle_object *pop(machine *m)
{
    return m->stack.items[--m->stack.count];
}

/* The operations below take one number from their row of OPCODES. */
enum { SINCE_MARK = -1 };

/* Moves the top `count` objects into the items of a new object, or of the one beneath them. */
static nnprobe_status collect(machine *m, int count, pickle_object *fresh)
{
    size_t taken = (size_t)count;
    if (count == SINCE_MARK) {
        if (m->marks.count == 0 || m->marks.items[m->marks.count - 1] > m->stack.count)
            return error_invalid(m->err, "a mark is missing");
        taken = m->stack.count - m->marks.items[--m->marks.count];
    }
    TRY(need(m, taken + !fresh));
    size_t first = m->stack.count - taken;
    pickle_object *target = fresh ? fresh : m->stack.items[first - 1];
    for (size_t i = first; i < m->stack.count; i++)
        TRY_ALLOC(LIST_PUSH(m->arena, &target->items, m->stack.items[i]), m->err);
    m->stack.count = first;
    return fresh ? push(m, *fresh) : NNPROBE_OK;
}

static nnprobe_status make_sequence(machine *m, int count)
{
    return collect(m, count, &(pickle_object){PICKLE_SEQUENCE});
}

static nnprobe_status make_dict(machine *m, int count)
{
    return collect(m, count, &(pickle_object){PICKLE_DICT});
}

static nnprobe_status add_items(machine *m, int count)
{
    return collect(m, count, NULL);
}

static nnprobe_status make_constant(machine *m, int truth)
{
    return push(m, (pickle_object){truth < 0 ? PICKLE_NONE : PICKLE_BOOL, truth});
}

/* Only the four-byte form is signed. */
static nnprobe_status make_integer(machine *m, int width)
{
    uint64_t bits;
    TRY(take_number(m, (size_t)width, &bits));
    return push(m, (pickle_object){PICKLE_INT, width == 4 ? sign_extend(bits, 32) : (int64_t)bits});
}

static nnprobe_status make_long(machine *m, int length_width)
{
    uint64_t width, bits = 0;
    TRY(take_number(m, (size_t)length_width, &width));
    if (width > sizeof bits)
        return error_unsupported(m->err, "an integer has more than 64 bits");
    TRY(take_number(m, width, &bits));
    return push(m, (pickle_object){PICKLE_INT, width ? sign_extend(bits, 8 * (unsigned)width) : 0});
}

static nnprobe_status make_float(machine *m, int width)
{
    uint64_t bits;
    TRY(take_number(m, (size_t)width, &bits));
    return push(m,
                (pickle_object){PICKLE_FLOAT, .real = double_from_bits(__builtin_bswap64(bits))});
}

static nnprobe_status make_string(machine *m, int length_width)
{
    uint64_t length;
    pickle_object string = {PICKLE_STRING};
    TRY(take_number(m, (size_t)length_width, &length));
    TRY(bytes_take(&m->rest, length, &string.text, m->err));
    return push(m, string);
}

static nnprobe_status make_global(machine *m, int from_stack)
{
    pickle_object global = {PICKLE_GLOBAL};
    if (from_stack) {
        TRY(need(m, 2));
        global.text = pop(m)->text;
        global.module = pop(m)->text;
    } else {
        TRY(take_line(m, &global.module));
        TRY(take_line(m, &global.text));
    }
    return push(m, global);
}

static nnprobe_status make_reference(machine *m, int kind)
{
    TRY(need(m, kind == PICKLE_CALL ? 2 : 1));
    pickle_object object = {(pickle_kind)kind, .arguments = pop(m)};
    if (kind == PICKLE_CALL)
        object.callee = pop(m);
    return push(m, object);
}

static nnprobe_status set_state(machine *m, int unused)
{
    (void)unused;
    TRY(need(m, 2));
    const pickle_object *state = pop(m);
    m->stack.items[m->stack.count - 1]->state = state;
    return NNPROBE_OK;
}

static nnprobe_status set_mark(machine *m, int unused)
{
    (void)unused;
    TRY_ALLOC(LIST_PUSH(m->arena, &m->marks, m->stack.count), m->err);
    return NNPROBE_OK;
}

/* With a width of 0, the next free place. */
static nnprobe_status remember(machine *m, int width)
{
    uint64_t place = m->memo.count;
    if (width > 0)
        TRY(take_number(m, (size_t)width, &place));
    TRY(need(m, 1));
    if (place > m->source_size)
        return error_invalid(m->err, "a memo number is out of range");
    while (m->memo.count <= place)
        TRY_ALLOC(LIST_ADD(m->arena, &m->memo), m->err);
    m->memo.items[place] = m->stack.items[m->stack.count - 1];
    return NNPROBE_OK;
}

static nnprobe_status recall(machine *m, int width)
{
    uint64_t place;
    TRY(take_number(m, (size_t)width, &place));
    if (place >= m->memo.count || !m->memo.items[place])
        return error_invalid(m->err, "a memo number is out of range");
    TRY_ALLOC(LIST_PUSH(m->arena, &m->stack, m->memo.items[place]), m->err);
    return NNPROBE_OK;
}

static nnprobe_status skip(machine *m, int width)
{
    uint64_t ignored;
    return take_number(m, (size_t)width, &ignored);
}

/* The opcodes that protocols 2 to 5 write for ordinary data, with the names of `pickletools`. */
static const struct opcode {
    nnprobe_status (*run)(machine *m, int parameter);
    int parameter;
} OPCODES[] = {
    [0x80] = {skip, 1},                          /* PROTO */
    [0x95] = {skip, 8},                          /* FRAME */
    ['('] = {set_mark},                          /* MARK */
    ['N'] = {make_constant, -1},                 /* NONE */
    [0x88] = {make_constant, 1},                 /* NEWTRUE */
    [0x89] = {make_constant, 0},                 /* NEWFALSE */
    ['K'] = {make_integer, 1},                   /* BININT1 */
    ['M'] = {make_integer, 2},                   /* BININT2 */
    ['J'] = {make_integer, 4},                   /* BININT */
    [0x8A] = {make_long, 1},                     /* LONG1 */
    ['G'] = {make_float, 8},                     /* BINFLOAT */
    [0x8C] = {make_string, 1},                   /* SHORT_BINUNICODE */
    ['X'] = {make_string, 4},                    /* BINUNICODE */
    ['U'] = {make_string, 1},                    /* SHORT_BINSTRING */
    ['T'] = {make_string, 4},                    /* BINSTRING */
    ['C'] = {make_string, 1},                    /* SHORT_BINBYTES */
    ['B'] = {make_string, 4},                    /* BINBYTES */
    [')'] = {make_sequence, 0},                  /* EMPTY_TUPLE */
    [']'] = {make_sequence, 0},                  /* EMPTY_LIST */
    [0x8F] = {make_sequence, 0},                 /* EMPTY_SET */
    [0x85] = {make_sequence, 1},                 /* TUPLE1 */
    [0x86] = {make_sequence, 2},                 /* TUPLE2 */
    [0x87] = {make_sequence, 3},                 /* TUPLE3 */
    ['t'] = {make_sequence, SINCE_MARK},         /* TUPLE */
    [0x91] = {make_sequence, SINCE_MARK},        /* FROZENSET */
    ['}'] = {make_dict, 0},                      /* EMPTY_DICT */
    ['a'] = {add_items, 1},                      /* APPEND */
    ['s'] = {add_items, 2},                      /* SETITEM */
    ['e'] = {add_items, SINCE_MARK},             /* APPENDS */
    ['u'] = {add_items, SINCE_MARK},             /* SETITEMS */
    [0x90] = {add_items, SINCE_MARK},            /* ADDITEMS */
    ['c'] = {make_global, false},                /* GLOBAL */
    [0x93] = {make_global, true},                /* STACK_GLOBAL */
    ['R'] = {make_reference, PICKLE_CALL},       /* REDUCE */
    [0x81] = {make_reference, PICKLE_CALL},      /* NEWOBJ */
    ['Q'] = {make_reference, PICKLE_PERSISTENT}, /* BINPERSID */
    ['b'] = {set_state},                         /* BUILD */
    [0x94] = {remember, 0},                      /* MEMOIZE */
    ['q'] = {remember, 1},                       /* BINPUT */
    ['r'] = {remember, 4},                       /* LONG_BINPUT */
    ['h'] = {recall, 1},                         /* BINGET */
    ['j'] = {recall, 4},                         /* LONG_BINGET */
};

static nnprobe_status step(machine *m, bool *stopped)
{
    uint64_t code;
    TRY(take_number(m, 1, &code));
    *stopped = code == '.';
    if (*stopped)
        return need(m, 1);
    if (code >= COUNT_OF(OPCODES) || !OPCODES[code].run)
        return error_unsupported(m->err, "opcode 0x%02X is not supported", (unsigned)code);
    return OPCODES[code].run(m, OPCODES[code].parameter);
}

nnprobe_status pickle_parse(bytes source, arena *a, const pickle_object **out, nnprobe_error *err)
{
    machine m = {.rest = source, .source_size = source.size, .arena = a, .err = err};
    for (bool stopped = false; !stopped;) {
        size_t offset = source.size - m.rest.size;
        TRY_AT(step(&m, &stopped), err, "byte %zu of the pickle", offset);
    }
    *out = pop(&m);
    return NNPROBE_OK;
}

const pickle_object *pickle_at(const pickle_object *sequence, size_t index)
{
    return sequence && index < sequence->items.count ? sequence->items.items[index] : NULL;
}

bool pickle_calls(const pickle_object *object, const char *name)
{
    return pickle_is(object, PICKLE_CALL) && pickle_is(object->callee, PICKLE_GLOBAL) &&
           bytes_equal(object->callee->text, name);
}
