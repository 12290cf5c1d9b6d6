#pragma once

#include <string_view>

// Every environment variable that pdlb reads. The manual names each of pdlb's own, which a test checks.

namespace pdlb::inline support {

/// It is read at each call, so a change to the environment counts from then on.
struct EnvironmentVariable {
    const char* name;

    /// Null if it is not set.
    const char* find() const noexcept;
    /// Empty if it is not set.
    std::string_view value() const noexcept;
};

namespace env {

/// The one folder for the caches and the history, in place of the XDG folders.
constexpr EnvironmentVariable pdlb_home{"PDLB_HOME"};
/// How much the log says: debug, info, warn or off.
constexpr EnvironmentVariable pdlb_log{"PDLB_LOG"};
/// The path of pdlb-features, if it is not beside pdlb.
constexpr EnvironmentVariable pdlb_features{"PDLB_FEATURES"};
/// Whether and where a program from pdlb-cc runs its nests on the pool.
constexpr EnvironmentVariable pdlb_offload{"PDLB_OFFLOAD"};
/// A JSON file that limits the devices and the memory of a program from pdlb-cc.
constexpr EnvironmentVariable pdlb_config{"PDLB_CONFIG"};
/// Where a program from pdlb-cc shows the devices' load: "live", or a file.
constexpr EnvironmentVariable pdlb_load{"PDLB_LOAD"};
/// The folder for the service's sockets, in place of one in /tmp.
constexpr EnvironmentVariable pdlb_runtime_dir{"PDLB_RUNTIME_DIR"};
/// Set for a command, to tell pdlb's OpenCL platform which job it serves, and where the service listens.
constexpr EnvironmentVariable pdlb_job{"PDLB_JOB"};
/// The id of a CPU device that is to take a GPU's data path, for tests with no GPU.
constexpr EnvironmentVariable pdlb_treat_as_gpu{"PDLB_TREAT_AS_GPU"};
/// A folder that stands in for /sys, for tests.
constexpr EnvironmentVariable pdlb_sysfs{"PDLB_SYSFS"};

/// The user's folder, below which the XDG folders are by default.
constexpr EnvironmentVariable home{"HOME"};
/// The folder for what can be made again.
constexpr EnvironmentVariable xdg_cache_home{"XDG_CACHE_HOME"};
/// The folder for what was learned.
constexpr EnvironmentVariable xdg_state_home{"XDG_STATE_HOME"};
/// Where a command's program is looked for.
constexpr EnvironmentVariable path{"PATH"};
/// A "dumb" terminal gets no progress panel and no colour.
constexpr EnvironmentVariable term{"TERM"};
/// Any value turns colour off.
constexpr EnvironmentVariable no_color{"NO_COLOR"};

/// Where the OpenCL loader looks for drivers.
constexpr EnvironmentVariable ocl_icd_vendors{"OCL_ICD_VENDORS"};
/// Further drivers for the OpenCL loader.
constexpr EnvironmentVariable ocl_icd_filenames{"OCL_ICD_FILENAMES"};
/// Libraries that the OpenCL loader puts between a program and its drivers.
constexpr EnvironmentVariable opencl_layers{"OPENCL_LAYERS"};
/// Where drivers that are named without a folder may lie.
constexpr EnvironmentVariable ld_library_path{"LD_LIBRARY_PATH"};
/// The GPUs that NVIDIA's driver shows.
constexpr EnvironmentVariable cuda_visible_devices{"CUDA_VISIBLE_DEVICES"};
/// The order in which it shows them.
constexpr EnvironmentVariable cuda_device_order{"CUDA_DEVICE_ORDER"};
/// The hardware queues that NVIDIA's driver opens. A worker sets it, unless the user has.
constexpr EnvironmentVariable cuda_device_max_connections{"CUDA_DEVICE_MAX_CONNECTIONS"};
/// Those for copies, likewise.
constexpr EnvironmentVariable cuda_device_max_copy_connections{"CUDA_DEVICE_MAX_COPY_CONNECTIONS"};
/// The GPUs that AMD's driver shows.
constexpr EnvironmentVariable rocr_visible_devices{"ROCR_VISIBLE_DEVICES"};
/// The devices that PoCL shows.
constexpr EnvironmentVariable pocl_devices{"POCL_DEVICES"};
/// PoCL's cache, which pdlb moves if it cannot be written.
constexpr EnvironmentVariable pocl_cache_dir{"POCL_CACHE_DIR"};
/// Options that PoCL adds to every build. pdlb counts them as part of the driver's version.
constexpr EnvironmentVariable pocl_extra_build_flags{"POCL_EXTRA_BUILD_FLAGS"};
/// The number of PoCL's threads, which pdlb otherwise limits to the usable cores.
constexpr EnvironmentVariable pocl_max_pthread_count{"POCL_MAX_PTHREAD_COUNT"};
/// The work-groups for which PoCL puts code into a binary. pdlb sets it in a process that compiles a variant.
constexpr EnvironmentVariable pocl_binary_specialize_wg{"POCL_BINARY_SPECIALIZE_WG"};
/// Whether PoCL adds barriers to loops, which pdlb turns off.
constexpr EnvironmentVariable pocl_force_parallel_outer_loop{"POCL_FORCE_PARALLEL_OUTER_LOOP"};
/// PoCL overwrites it, and a program from pdlb-cc gets its own value back.
constexpr EnvironmentVariable hwloc_plugins_path{"HWLOC_PLUGINS_PATH"};
/// The ways in which hwloc looks at the machine for PoCL. A worker sets it, unless the user has.
constexpr EnvironmentVariable hwloc_components{"HWLOC_COMPONENTS"};

/// FALSE lets an HDF5 file be read while a program has it open for writing.
constexpr EnvironmentVariable hdf5_use_file_locking{"HDF5_USE_FILE_LOCKING"};
/// Where libhdf5 would look for a virtual dataset's sources. pdlb-files removes it.
constexpr EnvironmentVariable hdf5_vds_prefix{"HDF5_VDS_PREFIX"};
/// Where libhdf5 would look for external raw data. pdlb-files removes it.
constexpr EnvironmentVariable hdf5_extfile_prefix{"HDF5_EXTFILE_PREFIX"};

/// The number of ranks that Open MPI's mpirun started.
constexpr EnvironmentVariable ompi_comm_world_size{"OMPI_COMM_WORLD_SIZE"};
/// The number of ranks that a PMI launcher, such as MPICH's, started.
constexpr EnvironmentVariable pmi_size{"PMI_SIZE"};
/// Slurm's job, which has devices of its own.
constexpr EnvironmentVariable slurm_job_id{"SLURM_JOB_ID"};
/// The number of ranks that Slurm's srun started.
constexpr EnvironmentVariable slurm_step_num_tasks{"SLURM_STEP_NUM_TASKS"};

}  // namespace env
}  // namespace pdlb::inline support
