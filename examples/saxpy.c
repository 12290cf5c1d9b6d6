// Runs saxpy.cl once. Start it in this folder.

#include <pdlb/pdlb.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int code) {
    if (code >= 0) return;
    fprintf(stderr, "%s\n", pdlb_last_error());
    exit(1);
}

int main(void) {
    const float x[4] = {1, 2, 3, 4};
    float y[4] = {10, 10, 10, 10};

    pdlb_pool* pool;
    pdlb_program* program;
    pdlb_job* job;
    check(pdlb_pool_create(NULL, &pool));
    check(pdlb_program_from_file("saxpy.cl", NULL, &program));
    check(pdlb_job_create(program, &job));

    const pdlb_range range = {.dimensions = 1, .global = {4}};
    const pdlb_arg args[] = {pdlb_arg_real(2), pdlb_arg_in(PDLB_FLOAT, x, 4), pdlb_arg_inout(PDLB_FLOAT, y, 4)};
    check(pdlb_job_launch(job, "saxpy", &range, args, 3));

    pdlb_handle* handle;
    const pdlb_result* result;
    check(pdlb_pool_submit(pool, job, &handle));
    check(pdlb_handle_get(handle, &result));
    printf("%g %g %g %g on %s\n", y[0], y[1], y[2], y[3], result->device);

    pdlb_handle_destroy(handle);
    pdlb_program_destroy(program);
    pdlb_pool_destroy(pool);
    return 0;
}
