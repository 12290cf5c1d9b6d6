#pragma once

/// Marks what the shared library exports.
#define PDLB_API __attribute__((visibility("default")))
