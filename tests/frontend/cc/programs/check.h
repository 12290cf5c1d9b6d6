/* Data and output for the test programs. In each, a comment after a `for` says what must become of it:
 *   pool            it gets kernels, and runs on a device
 *   pool: TEXT      and --explain says TEXT of it
 *   checked: TEXT   it gets kernels, but at least one call runs the original loops, for this reason
 *   unweighed       it gets kernels, but no call comes to the library
 *   alone: TEXT     it is left alone, for this reason */

#ifndef CHECK_H
#define CHECK_H

#include <stddef.h>

/* Returns its argument, which no compiler can then know. */
int unknown(int value);
/* Seeded values from 0.5 to 1.5. */
void fill(void* doubles, size_t count);
double* filled(size_t count);
/* Prints a hash, so every bit must be right. */
void show(const char* name, const void* data, size_t bytes);
/* Prints a weighted sum to nine digits, for results that are right within rounding. */
void show_near(const char* name, const void* doubles, size_t count);

#endif
