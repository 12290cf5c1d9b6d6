# 0 "format1.c"
/* BEGIN */
enum { PDLB_NEST_FORMAT = 1 };

/* Flags of a datum. Unless it is scratch, a value or watched, it is an array of the program's. */
enum {
    PDLB_NEST_READ = 1, /* What it held before the nest is read. */
    PDLB_NEST_WRITTEN = 2,
    PDLB_NEST_UNSURE = 4,         /* The data decides how much of its range is used, so the rest may not exist. */
    PDLB_NEST_ROWS = 8,           /* A table of pointers to rows. */
    PDLB_NEST_SCRATCH = 16,       /* Exists only on the device. */
    PDLB_NEST_VALUE = 32,         /* One number, passed by value. */
    PDLB_NEST_WATCHED = 64,       /* One variable that no kernel is given, and that must not be part of an array. */
    PDLB_NEST_MAYBE_WRITTEN = 128 /* The data decides whether any of it is written, so it may be read-only. */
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
 * element, and a table, whose rows are packed, also by their length. */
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

struct pdlb_nest_run;

/* The nest for one kind of device. */
struct pdlb_nest_form {
    const char* source;
    const struct pdlb_nest_kernel* kernels;
    int kernel_count;
    void (*steps)(struct pdlb_nest_run* run, const long* sizes);
};

/* A flag of a nest: the program starts threads. */
enum { PDLB_NEST_THREADS = 1 };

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
};

/* Loops that are estimated to take fewer nanoseconds just run. */
extern double pdlb_nest_least_ns;

enum {
    PDLB_NEST_DONE = 0,
    PDLB_NEST_LEFT = 1, /* Run the original loops. */
    PDLB_NEST_TIMED = 2 /* Run them, then call pdlb_nest_end. */
};

/* Runs a nest on the pool if that is safe and quicker than the `ns` that its loops are estimated to take. */
int pdlb_nest_begin(const struct pdlb_nest* nest, double ns, const long* sizes, void* const* data);
void pdlb_nest_end(void);
/* For `steps`, which must return if this gives anything but 0. `items` is padded to whole work-groups. */
int pdlb_nest_launch(struct pdlb_nest_run* run, int kernel, const long* items, const long* numbers);
static __inline__ long pdlb_min(long a, long b) { return a < b ? a : b; }
static __inline__ long pdlb_max(long a, long b) { return a > b ? a : b; }
static __inline__ long pdlb_floor(long a, long b) { return a < 0 ? -((b - 1 - a) / b) : a / b; }

static const struct pdlb_nest_datum pdlb_nest1_data[] = {
    {"b", 11 /* double */, PDLB_NEST_READ},
    {"a", 11 /* double */, PDLB_NEST_WRITTEN | PDLB_NEST_READ},
};

static int pdlb_nest1_ranges(const long* sizes, struct pdlb_nest_range* ranges) {
    const long n_ = sizes[0];
    if (n_ < -1099511627776 || n_ > 1099511627776) return 0;
    if (n_ >= 2) {
        if ((n_ - 1) >= n_) return 0;
        ranges[0].first = 0 * n_ + 0;
        ranges[0].last = (n_ - 2) * n_ + (n_ - 1);
        ranges[0].row = n_;
    }
    if (n_ >= 2) {
        if ((n_ - 1) >= n_) return 0;
        ranges[1].first = 1 * n_ + 0;
        ranges[1].last = (n_ - 1) * n_ + (n_ - 1);
        ranges[1].row = n_;
        ranges[1].filled = (n_ - 1) * n_;
    }
    return 1;
}

static void pdlb_nest1_columns(const long* sizes, int datum, long row, struct pdlb_nest_range* columns) {
}

static const char pdlb_nest1_gpu_source[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#endif\n"
    "long pdlb_min(long a, long b) { return a < b ? a : b; }\n"
    "long pdlb_max(long a, long b) { return a > b ? a : b; }\n"
    "long pdlb_floor(long a, long b) { return a < 0 ? -((b - 1 - a) / b) : a / b; }\n"
    "\n"
    "kernel void gpu_0(\n"
    "        global const double* restrict b_, const long b_first,\n"
    "        global double* restrict a_, const long a_first,\n"
    "        const long n_, const long low0, const long low1) {\n"
    "    b_ -= b_first;\n"
    "    a_ -= a_first;\n"
    "    const long item0 = low0 + get_global_id(0);\n"
    "    const long item1 = low1 + get_global_id(1);\n"
    "    if (item1 >= 1 && n_ >= item1 + 1 && n_ >= item0 + 1 && item0 >= 0) {\n"
    "        const long i_ = item1, j_ = item0;\n"
    "        a_[i_ * n_ + j_] += b_[(i_ - 1) * n_ + j_] * 3.0;\n"
    "    }\n"
    "}\n";

static const int pdlb_nest1_gpu_0_data[] = {0, 1};
static const long pdlb_nest1_gpu_0_rows[] = {1, 1};
static const struct pdlb_nest_kernel pdlb_nest1_gpu_kernels[] = {
    {"gpu_0", 2, {32, 8}, pdlb_nest1_gpu_0_data, 2, 3, pdlb_nest1_gpu_0_rows},
};

static void pdlb_nest1_gpu_steps(struct pdlb_nest_run* run, const long* sizes) {
    const long n_ = sizes[0];
    if (n_ >= 2) {
        const long low0 = 0;
        const long low1 = 1;
        const long items[] = {((n_ - 1) - low0) / 1 + 1, ((n_ - 1) - low1) / 1 + 1};
        const long numbers[] = {n_, low0, low1};
        if (pdlb_nest_launch(run, 0, items, numbers)) return;
    }
}

static const char pdlb_nest1_cpu_source[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#endif\n"
    "long pdlb_min(long a, long b) { return a < b ? a : b; }\n"
    "long pdlb_max(long a, long b) { return a > b ? a : b; }\n"
    "long pdlb_floor(long a, long b) { return a < 0 ? -((b - 1 - a) / b) : a / b; }\n"
    "\n"
    "kernel void cpu_0(\n"
    "        global const double* restrict b_, const long b_first,\n"
    "        global double* restrict a_, const long a_first,\n"
    "        const long n_, const long low0, const long low1) {\n"
    "    b_ -= b_first;\n"
    "    a_ -= a_first;\n"
    "    const long item0 = low0 + get_global_id(0) * 1024;\n"
    "    const long item1 = low1 + get_global_id(1);\n"
    "    if (item1 >= 1 && n_ >= item1 + 1) {\n"
    "        for (long c1 = pdlb_max(0, item0); c1 <= pdlb_min(n_ - 1, item0 + 1023); c1 += 1) {\n"
    "            const long i_ = item1, j_ = c1;\n"
    "            a_[i_ * n_ + j_] += b_[(i_ - 1) * n_ + j_] * 3.0;\n"
    "        }\n"
    "    }\n"
    "}\n";

static const int pdlb_nest1_cpu_0_data[] = {0, 1};
static const struct pdlb_nest_kernel pdlb_nest1_cpu_kernels[] = {
    {"cpu_0", 2, {1, 1}, pdlb_nest1_cpu_0_data, 2, 3, 0},
};

static void pdlb_nest1_cpu_steps(struct pdlb_nest_run* run, const long* sizes) {
    const long n_ = sizes[0];
    if (n_ >= 2) {
        const long low0 = 0;
        const long low1 = 1;
        const long items[] = {((n_ - 1) - low0) / 1024 + 1, ((n_ - 1) - low1) / 1 + 1};
        const long numbers[] = {n_, low0, low1};
        if (pdlb_nest_launch(run, 0, items, numbers)) return;
    }
}

static const struct pdlb_nest pdlb_nest1 = {
    PDLB_NEST_FORMAT, 0, "format1.c:10", "b4a1c076fa4f75a9832d91b44d25254a",
    0.000, 1.000, pdlb_nest1_data, 2, pdlb_nest1_ranges, pdlb_nest1_columns,
    {pdlb_nest1_cpu_source, pdlb_nest1_cpu_kernels, 1, pdlb_nest1_cpu_steps},
    {pdlb_nest1_gpu_source, pdlb_nest1_gpu_kernels, 1, pdlb_nest1_gpu_steps}
};
static const struct pdlb_nest_datum pdlb_nest2_data[] = {
    {"b", 11 /* double */, PDLB_NEST_READ},
    {"table", 11 /* double */, PDLB_NEST_READ | PDLB_NEST_UNSURE},
    {"a", 11 /* double */, PDLB_NEST_WRITTEN},
};

static int pdlb_nest2_ranges(const long* sizes, struct pdlb_nest_range* ranges) {
    const long n_ = sizes[0];
    if (n_ < -1099511627776 || n_ > 1099511627776) return 0;
    if (n_ >= 1) {
        ranges[0].first = 0;
        ranges[0].last = n_ - 1;
        ranges[0].row = 1;
    }
    if (n_ >= 1) {
        if (7 >= 8) return 0;
        ranges[1].first = 0 * 8 + 0;
        ranges[1].last = 0 * 8 + 7;
        ranges[1].row = 8;
    }
    if (n_ >= 1) {
        ranges[2].first = 0;
        ranges[2].last = n_ - 1;
        ranges[2].row = 1;
        ranges[2].filled = n_;
    }
    return 1;
}

static void pdlb_nest2_columns(const long* sizes, int datum, long row, struct pdlb_nest_range* columns) {
}

static const char pdlb_nest2_gpu_source[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#endif\n"
    "long pdlb_min(long a, long b) { return a < b ? a : b; }\n"
    "long pdlb_max(long a, long b) { return a > b ? a : b; }\n"
    "long pdlb_floor(long a, long b) { return a < 0 ? -((b - 1 - a) / b) : a / b; }\n"
    "\n"
    "kernel void gpu_0(\n"
    "        global const double* restrict b_, const long b_first,\n"
    "        global const double* restrict table_, const long table_first,\n"
    "        global double* restrict a_, const long a_first,\n"
    "        const long n_, const long low0) {\n"
    "    b_ -= b_first;\n"
    "    table_ -= table_first;\n"
    "    a_ -= a_first;\n"
    "    const long item0 = low0 + get_global_id(0);\n"
    "    if (n_ >= item0 + 1 && item0 >= 0) {\n"
    "        const long i_ = item0;\n"
    "        a_[i_] = table_[0 * 8 + ((int)(b_[i_] * 20.0))];\n"
    "    }\n"
    "}\n";

static const int pdlb_nest2_gpu_0_data[] = {0, 1, 2};
static const long pdlb_nest2_gpu_0_rows[] = {1, 0, 1};
static const struct pdlb_nest_kernel pdlb_nest2_gpu_kernels[] = {
    {"gpu_0", 1, {128}, pdlb_nest2_gpu_0_data, 3, 2, pdlb_nest2_gpu_0_rows},
};

static void pdlb_nest2_gpu_steps(struct pdlb_nest_run* run, const long* sizes) {
    const long n_ = sizes[0];
    if (n_ >= 1) {
        const long low0 = 0;
        const long items[] = {((n_ - 1) - low0) / 1 + 1};
        const long numbers[] = {n_, low0};
        if (pdlb_nest_launch(run, 0, items, numbers)) return;
    }
}

static const char pdlb_nest2_cpu_source[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#endif\n"
    "long pdlb_min(long a, long b) { return a < b ? a : b; }\n"
    "long pdlb_max(long a, long b) { return a > b ? a : b; }\n"
    "long pdlb_floor(long a, long b) { return a < 0 ? -((b - 1 - a) / b) : a / b; }\n"
    "\n"
    "kernel void cpu_0(\n"
    "        global const double* restrict b_, const long b_first,\n"
    "        global const double* restrict table_, const long table_first,\n"
    "        global double* restrict a_, const long a_first,\n"
    "        const long n_, const long low0) {\n"
    "    b_ -= b_first;\n"
    "    table_ -= table_first;\n"
    "    a_ -= a_first;\n"
    "    const long item0 = low0 + get_global_id(0) * 1024;\n"
    "    for (long c0 = pdlb_max(0, item0); c0 <= pdlb_min(n_ - 1, item0 + 1023); c0 += 1) {\n"
    "        const long i_ = c0;\n"
    "        a_[i_] = table_[0 * 8 + ((int)(b_[i_] * 20.0))];\n"
    "    }\n"
    "}\n";

static const int pdlb_nest2_cpu_0_data[] = {0, 1, 2};
static const struct pdlb_nest_kernel pdlb_nest2_cpu_kernels[] = {
    {"cpu_0", 1, {1}, pdlb_nest2_cpu_0_data, 3, 2, 0},
};

static void pdlb_nest2_cpu_steps(struct pdlb_nest_run* run, const long* sizes) {
    const long n_ = sizes[0];
    if (n_ >= 1) {
        const long low0 = 0;
        const long items[] = {((n_ - 1) - low0) / 1024 + 1};
        const long numbers[] = {n_, low0};
        if (pdlb_nest_launch(run, 0, items, numbers)) return;
    }
}

static const struct pdlb_nest pdlb_nest2 = {
    PDLB_NEST_FORMAT, 0, "format1.c:13", "203df8f586f91c22fe4a8c74e97c1273",
    0.000, 0.997, pdlb_nest2_data, 3, pdlb_nest2_ranges, pdlb_nest2_columns,
    {pdlb_nest2_cpu_source, pdlb_nest2_cpu_kernels, 1, pdlb_nest2_cpu_steps},
    {pdlb_nest2_gpu_source, pdlb_nest2_gpu_kernels, 1, pdlb_nest2_gpu_steps}
};
static const struct pdlb_nest_datum pdlb_nest3_data[] = {
    {"a", 11 /* double */, PDLB_NEST_READ},
    {"b", 11 /* double */, PDLB_NEST_WRITTEN},
};

static int pdlb_nest3_ranges(const long* sizes, struct pdlb_nest_range* ranges) {
    const long n_ = sizes[0];
    const long size1 = sizes[1];
    if (n_ < -1099511627776 || n_ > 1099511627776) return 0;
    if (size1 < -1099511627776 || size1 > 1099511627776) return 0;
    if (size1 >= 1) {
        ranges[0].first = 0;
        ranges[0].last = size1 - 1;
        ranges[0].row = 1;
    }
    if (size1 >= 1) {
        ranges[1].first = 0;
        ranges[1].last = size1 - 1;
        ranges[1].row = 1;
        ranges[1].filled = size1;
    }
    return 1;
}

static void pdlb_nest3_columns(const long* sizes, int datum, long row, struct pdlb_nest_range* columns) {
}

static const char pdlb_nest3_gpu_source[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#endif\n"
    "long pdlb_min(long a, long b) { return a < b ? a : b; }\n"
    "long pdlb_max(long a, long b) { return a > b ? a : b; }\n"
    "long pdlb_floor(long a, long b) { return a < 0 ? -((b - 1 - a) / b) : a / b; }\n"
    "\n"
    "kernel void gpu_0(\n"
    "        global const double* restrict a_, const long a_first,\n"
    "        global double* restrict b_, const long b_first,\n"
    "        const long size1, const long low0) {\n"
    "    a_ -= a_first;\n"
    "    b_ -= b_first;\n"
    "    const long item0 = low0 + get_global_id(0);\n"
    "    if (size1 >= item0 + 1 && item0 >= 0) {\n"
    "        const long i_ = item0;\n"
    "        b_[i_] = sin(a_[i_]);\n"
    "    }\n"
    "}\n";

static const int pdlb_nest3_gpu_0_data[] = {0, 1};
static const long pdlb_nest3_gpu_0_rows[] = {1, 1};
static const struct pdlb_nest_kernel pdlb_nest3_gpu_kernels[] = {
    {"gpu_0", 1, {128}, pdlb_nest3_gpu_0_data, 2, 2, pdlb_nest3_gpu_0_rows},
};

static void pdlb_nest3_gpu_steps(struct pdlb_nest_run* run, const long* sizes) {
    const long size1 = sizes[1];
    if (size1 >= 1) {
        const long low0 = 0;
        const long items[] = {((size1 - 1) - low0) / 1 + 1};
        const long numbers[] = {size1, low0};
        if (pdlb_nest_launch(run, 0, items, numbers)) return;
    }
}

static const char pdlb_nest3_cpu_source[] =
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#ifdef cl_khr_fp64\n"
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#endif\n"
    "long pdlb_min(long a, long b) { return a < b ? a : b; }\n"
    "long pdlb_max(long a, long b) { return a > b ? a : b; }\n"
    "long pdlb_floor(long a, long b) { return a < 0 ? -((b - 1 - a) / b) : a / b; }\n"
    "\n"
    "kernel void cpu_0(\n"
    "        global const double* restrict a_, const long a_first,\n"
    "        global double* restrict b_, const long b_first,\n"
    "        const long size1, const long low0) {\n"
    "    a_ -= a_first;\n"
    "    b_ -= b_first;\n"
    "    const long item0 = low0 + get_global_id(0) * 64;\n"
    "    for (long c0 = pdlb_max(0, item0); c0 <= pdlb_min(size1 - 1, item0 + 63); c0 += 1) {\n"
    "        const long i_ = c0;\n"
    "        b_[i_] = sin(a_[i_]);\n"
    "    }\n"
    "}\n";

static const int pdlb_nest3_cpu_0_data[] = {0, 1};
static const struct pdlb_nest_kernel pdlb_nest3_cpu_kernels[] = {
    {"cpu_0", 1, {1}, pdlb_nest3_cpu_0_data, 2, 2, 0},
};

static void pdlb_nest3_cpu_steps(struct pdlb_nest_run* run, const long* sizes) {
    const long size1 = sizes[1];
    if (size1 >= 1) {
        const long low0 = 0;
        const long items[] = {((size1 - 1) - low0) / 64 + 1};
        const long numbers[] = {size1, low0};
        if (pdlb_nest_launch(run, 0, items, numbers)) return;
    }
}

static const struct pdlb_nest pdlb_nest3 = {
    PDLB_NEST_FORMAT, 0, "format1.c:15", "e9381a67d1aa2dfc7457cefafcc05a8c",
    0.000, 6.790, pdlb_nest3_data, 2, pdlb_nest3_ranges, pdlb_nest3_columns,
    {pdlb_nest3_cpu_source, pdlb_nest3_cpu_kernels, 1, pdlb_nest3_cpu_steps},
    {pdlb_nest3_gpu_source, pdlb_nest3_gpu_kernels, 1, pdlb_nest3_gpu_steps}
};
# 0 "<built-in>"
# 0 "<command-line>"
# 1 "/usr/include/stdc-predef.h" 1 3 4
# 0 "<command-line>" 2
# 1 "format1.c"
int unknown(int value);
double* filled(unsigned long count);
void fill(void* doubles, unsigned long count);
void show(const char* name, const void* data, unsigned long bytes);
double sin(double x);
static double table[4][8];
int main(void) {
    const int n = unknown(50);
    double *a = filled(n * n), *b = filled(n * n);
     { int pdlb_state = PDLB_NEST_LEFT; if (__builtin_expect(3.00e-01 * (((long)n) - 1) * ((long)n) >= pdlb_nest_least_ns, 0)) { long pdlb_sizes[] = {(long)n}; void* pdlb_data[] = {(void*)b, (void*)a}; pdlb_state = pdlb_nest_begin(&pdlb_nest1, 3.00e-01 * (((long)n) - 1) * ((long)n), pdlb_sizes, pdlb_data); if (pdlb_state == PDLB_NEST_DONE) { } } if (pdlb_state != PDLB_NEST_DONE) { for (int i = 1; i < n; i++)
        for (int j = 0; j < n; j++) a[i * n + j] += b[(i - 1) * n + j] * 3; if (__builtin_expect(pdlb_state == PDLB_NEST_TIMED, 0)) pdlb_nest_end(); } }
    fill(table, 32);
     { int pdlb_state = PDLB_NEST_LEFT; if (__builtin_expect(3.00e-01 * ((long)n) >= pdlb_nest_least_ns, 0)) { long pdlb_sizes[] = {(long)n}; void* pdlb_data[] = {(void*)b, (void*)table, (void*)a}; pdlb_state = pdlb_nest_begin(&pdlb_nest2, 3.00e-01 * ((long)n), pdlb_sizes, pdlb_data); if (pdlb_state == PDLB_NEST_DONE) { } } if (pdlb_state != PDLB_NEST_DONE) { for (int i = 0; i < n; i++) a[i] = (&table[0][0])[(int)(b[i] * 20)]; if (__builtin_expect(pdlb_state == PDLB_NEST_TIMED, 0)) pdlb_nest_end(); } }
    show("a", a, 8 * n * n);
     { int pdlb_state = PDLB_NEST_LEFT; if (__builtin_expect(5.18e+00 * (((long)n) * ((long)n)) >= pdlb_nest_least_ns, 0)) { long pdlb_sizes[] = {(long)n, ((long)n) * ((long)n)}; void* pdlb_data[] = {(void*)a, (void*)b}; pdlb_state = pdlb_nest_begin(&pdlb_nest3, 5.18e+00 * (((long)n) * ((long)n)), pdlb_sizes, pdlb_data); if (pdlb_state == PDLB_NEST_DONE) { } } if (pdlb_state != PDLB_NEST_DONE) { for (int i = 0; i < n * n; i++) b[i] = sin(a[i]); if (__builtin_expect(pdlb_state == PDLB_NEST_TIMED, 0)) pdlb_nest_end(); } }
    show("b", b, 8 * n * n);
    return 0;
}
