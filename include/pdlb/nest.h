/* What code from pdlb-cc calls in libpdlb. Only pdlb-cc should write such code; later releases keep running it.
 *
 * pdlb-cc copies the part between the two marks into preprocessed C89, so that part has no directive and no include. */

#ifndef PDLB_NEST_H
#define PDLB_NEST_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* BEGIN */
enum { PDLB_NEST_FORMAT = 2 };

/* Flags of a datum. Unless it is scratch, a value or watched, it is an array of the program's. */
enum {
    PDLB_NEST_READ = 1, /* What it held before the nest is read. */
    PDLB_NEST_WRITTEN = 2,
    PDLB_NEST_UNSURE = 4,          /* The data decides how much of its range is used, so the rest may not exist. */
    PDLB_NEST_ROWS = 8,            /* A table of pointers to rows. */
    PDLB_NEST_SCRATCH = 16,        /* Exists only on the device. */
    PDLB_NEST_VALUE = 32,          /* One number, passed by value. */
    PDLB_NEST_WATCHED = 64,        /* One variable that no kernel is given, and that must not be part of an array. */
    PDLB_NEST_MAYBE_WRITTEN = 128, /* The data decides whether any of it is written, so it may be read-only. */
    PDLB_NEST_FIXED_WRITES = 256,  /* The data does not decide which elements are written. */
    PDLB_NEST_WINDOWED = 512,      /* Its range also covers the windows that the nest's terms give. */
    PDLB_NEST_MIXED = 1024         /* It holds structs whose members may be wider than its type. */
};

struct pdlb_nest_datum {
    const char* name;
    int type; /* A pdlb_type. */
    int flags;
};

/* Positions are in elements from the array's pointer; for a table, in rows. It starts empty: first 0, last -1. */
struct pdlb_nest_range {
    long first;
    long last;
    long row;    /* The elements for each value of the first subscript. */
    long filled; /* How many are certain to be written, if that is known. */
    long column; /* Of a table, the first that any row uses. */
};

/* A kernel takes its data and then its numbers, as longs. Each array is followed by the position of its buffer's first
 * element. A table, whose rows are packed, is also followed by their length, and a windowed array by its own.
 * A windowed table is followed by zero, its first row and its count of rows. Its buffer starts with three longs for
 * each row: the position that column zero would have, the first column, and the count of columns. */
struct pdlb_nest_kernel {
    const char* name;
    int dimensions;
    long local[3];
    const int* data;
    int data_count;
    int number_count;
    /* Null, unless devices can share it along its last dimension. For each datum, the rows of each index, or 0. */
    const long* rows;
};

/* Empty if `low` is above `high`. A magnitude above 2 to the 52 stands for no bound. */
struct pdlb_nest_interval {
    double low;
    double high;
};

/* What a term makes of the intervals of the earlier terms `left` and `right`. */
enum {
    PDLB_NEST_SUM,
    PDLB_NEST_DIFFERENCE,
    PDLB_NEST_PRODUCT,
    PDLB_NEST_QUOTIENT,
    PDLB_NEST_REMAINDER,
    PDLB_NEST_MASK, /* `&` */
    PDLB_NEST_BITS, /* `|` or `^` */
    PDLB_NEST_LEAST,
    PDLB_NEST_GREATEST,
    PDLB_NEST_HULL,
    PDLB_NEST_MEET,
    PDLB_NEST_WRAPPED,   /* `left` if that lies within `right`, and otherwise `right`. */
    PDLB_NEST_TRUNCATED, /* This and the next two take `left` alone. */
    PDLB_NEST_FLOOR,
    PDLB_NEST_ROOT,
    PDLB_NEST_GIVEN, /* The nest's `given` fills it in. */
    /* For these, `right` is a datum. */
    PDLB_NEST_DATUM,         /* Its value. */
    PDLB_NEST_SCAN,          /* The numbers of `type` at the positions `left`, which are `step` apart; or in a table. */
    PDLB_NEST_WINDOW,        /* Adds the positions `left` to its range, in whole blocks of `step`. */
    PDLB_NEST_NARROW_WINDOW, /* Likewise, for positions that the program computes in 32 bits. */
    PDLB_NEST_EACH_ROW, /* For each of the rows `left`, the next `step` terms end in the columns that are read there. */
    PDLB_NEST_CHECKED_WINDOW /* A window whose positions the kernels check, so that it may be cut short. */
};

struct pdlb_nest_term {
    int operation;
    int left;
    int right;
    int type; /* A pdlb_type. */
    long step;
};

struct pdlb_nest_run;

/* The nest for one kind of device. */
struct pdlb_nest_form {
    const char* source;
    const struct pdlb_nest_kernel* kernels;
    int kernel_count;
    void (*steps)(struct pdlb_nest_run* run, const long* sizes);
};

/* Flags of a nest. Format 1 had none of these, and its flag 1 is ignored. */
enum {
    /* Its kernels report a fault where their result may not be the loops', such as at a square root that would set
     * errno. Each takes two more arguments: an array of ints, and a long. A work-item with a fault sets the element at
     * that long times its index in the last dimension. */
    PDLB_NEST_CHECKED = 2,
    PDLB_NEST_FAST_MATH = 4, /* Its results need not be the loops' to the last bit. */
    PDLB_NEST_OPENMP = 8     /* Its loops run on all cores. Estimates are still for one. */
};

struct pdlb_nest {
    int format;
    int flags;
    const char* place;
    const char* key; /* Differs between any two nests whose times may. */
    /* Estimates for one core, as parts of the original loops' time: the CPU's launches of one work-item, and its
     * others. */
    double serial_part;
    double tiled_part;
    const struct pdlb_nest_datum* data;
    int data_count;
    /* Returns 0 if the kernels would not do what the loops do at these sizes. */
    int (*ranges)(const long* sizes, struct pdlb_nest_range* ranges);
    void (*columns)(const long* sizes, int datum, long row, struct pdlb_nest_range* columns);
    struct pdlb_nest_form cpu;
    struct pdlb_nest_form gpu;
    /* Format 1 ends here. The terms find how far subscripts that depend on data go. */
    const struct pdlb_nest_term* terms;
    int term_count;
    void (*given)(const long* sizes, long row, struct pdlb_nest_interval* intervals);
};

/* Loops that are estimated to take fewer nanoseconds just run. */
extern double pdlb_nest_least_ns;

enum {
    PDLB_NEST_DONE = 0,
    PDLB_NEST_LEFT = 1, /* Run the original loops. */
    PDLB_NEST_TIMED = 2 /* Run them, then call pdlb_nest_end. */
};

/* Whether a number or a pointer at this address can be read. */
int pdlb_nest_can_read(const volatile void* address);
/* Runs a nest on the pool if that is safe and quicker than the `ns` that its loops are estimated to take. With
 * PDLB_NEST_OPENMP, one more pointer follows the data: to a long, the most threads that the loops would start. */
int pdlb_nest_begin(const struct pdlb_nest* nest, double ns, const long* sizes, void* const* data);
void pdlb_nest_end(void);
/* For `steps`, which must return if this gives anything but 0. `items` is padded to whole work-groups. */
int pdlb_nest_launch(struct pdlb_nest_run* run, int kernel, const long* items, const long* numbers);

/* A nest may leave its arrays on a GPU if the program has set `pdlb_nest_holding`, and only the library sets that to
 * PDLB_NEST_HOLDS. Until the program has cleared it, it calls nothing unknown, and names to `pdlb_nest_touch` all
 * the memory that it uses, except for variables of up to PDLB_NEST_SMALL_BYTES. */
enum { PDLB_NEST_MAY_HOLD = 1, PDLB_NEST_HOLDS = 2, PDLB_NEST_SMALL_BYTES = 4096 };
extern __thread int pdlb_nest_holding;
/* Under PDLB_NEST_HOLDS, before the host reads or writes this memory. */
void pdlb_nest_touch(const volatile void* address, unsigned long bytes, int is_write);
/* Under PDLB_NEST_HOLDS, before it is cleared. */
void pdlb_nest_release(void);
/* END */

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
