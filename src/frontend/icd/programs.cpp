// Programs. Each keeps the steps that have made it, and the worker takes them all for each build.

#include <filesystem>

#include "frontend/icd/connection.hpp"
#include "frontend/icd/ordering.hpp"

_cl_program::~_cl_program() {
    if (!steps.empty()) pdlb::icd::Connection::get().release(id);
}

namespace pdlb::icd {
namespace {

using OnBuilt = void (*)(cl_program, void*);
using StepKind = calls::BuildStep::Kind;

std::shared_ptr<_cl_program> new_program(cl_context context) {
    auto program = std::make_shared<_cl_program>();
    program->context = _cl_context::at(context).shared_from_this();
    program->id = Connection::get().new_id();
    return program;
}

calls::BuildStep step_of(StepKind kind, std::string text, const char* options) {
    std::error_code ignored;
    return {kind, std::move(text), options != nullptr ? options : "", std::filesystem::current_path(ignored)};
}

/// Gives the driver's status.
cl_int make(_cl_program& made, std::vector<calls::BuildStep> steps, OnBuilt notify = nullptr, void* data = nullptr) {
    const std::shared_ptr<_cl_program> program = made.shared_from_this();
    calls::Answer answer = Connection::get().ask(calls::Build{program->id, steps}, true);
    const bool is_made = answer.status == CL_SUCCESS;
    if (steps.back().kind != StepKind::load_binary) program->status = is_made ? CL_BUILD_SUCCESS : CL_BUILD_ERROR;
    program->options = steps.back().options;
    program->log = std::move(answer.bytes);
    program->kernel_names = std::move(answer.kernels);
    program->facts.clear();
    program->binary = program->given_binary;
    program->binary_type = answer.binary_type;
    if (!answer.steps.empty()) steps = std::move(answer.steps);
    program->steps = is_made ? std::move(steps) : std::vector<calls::BuildStep>();
    if (notify != nullptr) call_back([program, notify, data] { notify(program.get(), data); });
    return answer.status;
}

cl_program create_from_source(cl_context context, cl_uint count, const char** texts, const std::size_t* lengths) {
    const std::shared_ptr<_cl_program> program = new_program(context);
    require(count > 0 && texts != nullptr);
    std::string& source = program->source.emplace();
    for (cl_uint index = 0; index < count; ++index) {
        require(texts[index] != nullptr);
        // A length often counts the zero at the end.
        source.append(texts[index], lengths != nullptr && lengths[index] != 0 ? strnlen(texts[index], lengths[index])
                                                                              : std::strlen(texts[index]));
    }
    return program->hand_out();
}

cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id* devices,
                              const std::size_t* lengths, const unsigned char** binaries, cl_int* statuses) {
    const std::shared_ptr<_cl_program> program = new_program(context);
    require(count > 0 && lengths != nullptr && binaries != nullptr);
    check_devices(count, devices);
    cl_int status = CL_INVALID_VALUE;
    if (lengths[0] > 0 && binaries[0] != nullptr) {
        program->given_binary.emplace(reinterpret_cast<const char*>(binaries[0]), lengths[0]);
        status = make(*program, {step_of(StepKind::load_binary, *program->given_binary, nullptr)});
    }
    if (statuses != nullptr) std::fill_n(statuses, count, status);
    check(status);
    return program->hand_out();
}

_cl_program& to_be_built(cl_program handle, cl_uint count, const cl_device_id* devices, OnBuilt notify,
                         const void* data) {
    _cl_program& program = _cl_program::at(handle);
    check_devices(count, devices);
    require(notify != nullptr || data == nullptr);
    require(program.kernels == 0, CL_INVALID_OPERATION);
    return program;
}

void build_program(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options, OnBuilt notify,
                   void* data) {
    _cl_program& program = to_be_built(handle, count, devices, notify, data);
    require(program.source || program.given_binary || program.is_executable(), CL_INVALID_OPERATION);
    std::vector<calls::BuildStep> steps = program.steps;
    if (program.source) steps = {step_of(StepKind::build_source, *program.source, options)};
    if (program.given_binary) steps = {step_of(StepKind::build_binary, *program.given_binary, options)};
    program.hides_parameters =
        program.source && options != nullptr && std::strstr(options, "-cl-kernel-arg-info") == nullptr;
    check(make(program, std::move(steps), notify, data));
}

void compile_program(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options,
                     cl_uint header_count, const cl_program* headers, const char** names, OnBuilt notify, void* data) {
    _cl_program& program = to_be_built(handle, count, devices, notify, data);
    require((header_count == 0) == (headers == nullptr) && (header_count == 0) == (names == nullptr));
    require(program.source.has_value(), CL_INVALID_OPERATION);
    calls::BuildStep step = step_of(StepKind::compile_source, *program.source, options);
    for (cl_uint index = 0; index < header_count; ++index) {
        require(names[index] != nullptr && _cl_program::at(headers[index]).source);
        step.headers.emplace_back(names[index], *headers[index]->source);
    }
    const cl_int status = make(program, {std::move(step)}, notify, data);
    check(status == CL_INVALID_BUILD_OPTIONS ? CL_INVALID_COMPILER_OPTIONS : status);
}

cl_program link_program(cl_context context, cl_uint count, const cl_device_id* devices, const char* options,
                        cl_uint input_count, const cl_program* inputs, OnBuilt notify, void* data) {
    const std::shared_ptr<_cl_program> program = new_program(context);
    check_devices(count, devices);
    require(input_count > 0 && inputs != nullptr && (notify != nullptr || data == nullptr));
    std::vector<calls::BuildStep> steps;
    calls::BuildStep link = step_of(StepKind::link, "", options);
    for (cl_program handle : std::span(inputs, input_count)) {
        const _cl_program& input = _cl_program::at(handle);
        require(input.binary_type == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT ||
                    input.binary_type == CL_PROGRAM_BINARY_TYPE_LIBRARY,
                CL_INVALID_OPERATION);
        const auto first = std::uint32_t(steps.size());
        for (const calls::BuildStep& step : input.steps) {
            for (std::uint32_t& position : steps.emplace_back(step).inputs) position += first;
        }
        link.inputs.push_back(std::uint32_t(steps.size() - 1));
    }
    steps.push_back(std::move(link));
    const cl_int status = make(*program, std::move(steps), notify, data);
    if (status == CL_LINK_PROGRAM_FAILURE && !program->log.empty()) throw Failure{status, program->hand_out()};
    check(status);
    return program->hand_out();
}

const std::string& binary_of(_cl_program& program) {
    if (!program.binary)
        program.binary =
            program.steps.empty()
                ? ""
                : Connection::get().query({.subject = calls::Query::Subject::binary, .program = program.id});
    return *program.binary;
}

std::string plain_program_info(_cl_program& program, cl_program_info name) {
    std::string names;
    switch (name) {
        case CL_PROGRAM_REFERENCE_COUNT:
            return value_info(program.references);
        case CL_PROGRAM_CONTEXT:
            return value_info(program.context.get());
        case CL_PROGRAM_NUM_DEVICES:
            return value_info<cl_uint>(1);
        case CL_PROGRAM_DEVICES:
            return value_info(the_device());
        case CL_PROGRAM_SOURCE:
            return text_info(program.source.value_or(""));
        case CL_PROGRAM_IL:
            return "";
        case CL_PROGRAM_BINARY_SIZES:
            return value_info(binary_of(program).size());
        case CL_PROGRAM_NUM_KERNELS:
            require(program.is_executable(), CL_INVALID_PROGRAM_EXECUTABLE);
            return value_info(program.kernel_names.size());
        case CL_PROGRAM_KERNEL_NAMES:
            require(program.is_executable(), CL_INVALID_PROGRAM_EXECUTABLE);
            for (const std::string& kernel : program.kernel_names) names += (names.empty() ? "" : ";") + kernel;
            return text_info(names);
        case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
        case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
            return value_info<cl_bool>(CL_FALSE);
        default:
            throw Failure{CL_INVALID_VALUE};
    }
}

/// For the binaries, the caller gives the address at which it wants each.
void program_info(cl_program handle, cl_program_info name, std::size_t room, void* value, std::size_t* size) {
    _cl_program& program = _cl_program::at(handle);
    if (name != CL_PROGRAM_BINARIES) return give(plain_program_info(program, name), room, value, size);
    require(value == nullptr || room >= sizeof(char*));
    if (size != nullptr) *size = sizeof(char*);
    char* const place = value != nullptr ? *static_cast<char**>(value) : nullptr;
    if (place != nullptr) binary_of(program).copy(place, std::string::npos);
}

std::string build_info(cl_program handle, cl_device_id device, cl_program_build_info name) {
    const _cl_program& program = _cl_program::at(handle);
    check_devices(1, &device);
    switch (name) {
        case CL_PROGRAM_BUILD_STATUS:
            return value_info(program.status);
        case CL_PROGRAM_BUILD_OPTIONS:
            return text_info(program.options);
        case CL_PROGRAM_BUILD_LOG:
            return text_info(program.log);
        case CL_PROGRAM_BINARY_TYPE:
            return value_info(program.binary_type);
        default:
            require(name == CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE);
            if (program.steps.empty()) return value_info<std::size_t>(0);
            return Connection::get().query(
                {.subject = calls::Query::Subject::build, .name = name, .program = program.id});
    }
}

}  // namespace

void add_program_functions(cl_icd_dispatch& table) {
    table.clCreateProgramWithSource = entry<create_from_source>;
    table.clCreateProgramWithBinary = entry<create_from_binary>;
    table.clRetainProgram = entry<_cl_program::retain>;
    table.clReleaseProgram = entry<_cl_program::release>;
    table.clBuildProgram = entry<build_program>;
    table.clCompileProgram = entry<compile_program>;
    table.clLinkProgram = entry<link_program>;
    table.clGetProgramInfo = entry<program_info>;
    table.clGetProgramBuildInfo = entry<build_info>;
}

}  // namespace pdlb::icd
