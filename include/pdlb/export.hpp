#pragma once

/// Marks an error class, which must be one type in every shared object of a program.
#define PDLB_API __attribute__((visibility("default")))
