#pragma once

#include <cstddef>

// docs/limits.md states these.

namespace pdlb::io {

constexpr std::size_t max_job_file_bytes = std::size_t{256} << 20U;
constexpr std::size_t max_json_depth = 64;
constexpr std::size_t max_json_values_in_job = 4'000'000;
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr std::size_t max_jobs_in_file = 200;  // Keeps fuzzing quick.
#else
constexpr std::size_t max_jobs_in_file = 2'000'000;
#endif
constexpr std::size_t max_links_between_jobs = 20'000'000;
constexpr std::size_t max_use_depth = 16;
constexpr std::size_t max_names_in_job = 4096;
constexpr std::size_t max_parameter_chain = 32;
constexpr std::size_t max_expression_depth = 128;
constexpr std::size_t max_retries = 1000;
constexpr std::size_t max_text_bytes = 65536;
constexpr std::size_t max_reported_scalars = 1U << 20U;

}  // namespace pdlb::io
