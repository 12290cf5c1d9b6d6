#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontend/api/boundary.hpp"
#include "frontend/api/job_draft.hpp"

using namespace pdlb;
using namespace pdlb::api;

namespace {

template <class ReadParts>
int assemble(const pdlb_build_options* given, pdlb_program** program, const ReadParts& read_parts) {
    return creating(program, [&] {
        const pdlb_build_options options = read_options(given);
        const std::vector<std::string> folders = read_list(options.include);
        try {
            return new pdlb_program{assemble_program({read_parts(),
                                                      read_assignments(options.defines, "1"),
                                                      {folders.begin(), folders.end()},
                                                      text_or_empty(options.options),
                                                      /*folder=*/{},
                                                      /*keeps_headers=*/true})};
        } catch (const std::runtime_error& error) {
            throw pdlb::InputError(error.what());
        }
    });
}

constexpr int program_format = 1;

/// CBOR, since the texts need not be UTF-8.
std::string encode_program(const ProgramSource& program) {
    const std::array digests{program.digest.high, program.digest.low, program.lasting_digest.high,
                             program.lasting_digest.low};
    std::string bytes;
    nlohmann::json::to_cbor({{"version", program_format},
                             {"name", program.name},
                             {"text", program.text},
                             {"options", program.options},
                             {"digests", digests},
                             {"search_folders", program.search_folders},
                             {"header_texts", program.header_texts}},
                            bytes);
    return bytes;
}

std::shared_ptr<const ProgramSource> decode_program(std::span<const std::uint8_t> bytes) {
    const auto fields = nlohmann::json::from_cbor(bytes.begin(), bytes.end());
    if (fields.at("version") != program_format)
        throw pdlb::InputError("a later release of pdlb made this program: install that");
    ProgramSource program = *with_text({.name = fields.at("name"), .options = fields.at("options")}, fields.at("text"));
    program.lasting_digest = program.digest;
    fields.at("search_folders").get_to(program.search_folders);
    fields.at("header_texts").get_to(program.header_texts);
    program.is_transient = !program.search_folders.empty();
    if (program.is_transient) {
        const std::array<std::uint64_t, 4> digests = fields.at("digests");
        program.digest = {digests[0], digests[1]};
        program.lasting_digest = {digests[2], digests[3]};
    }
    return std::make_shared<ProgramSource>(std::move(program));
}

}  // namespace

int pdlb_program_from_file(const char* path, const pdlb_build_options* options, pdlb_program** program) {
    return assemble(options, program, [&] { return std::vector{SourceText::from_file({}, need(path, "path"))}; });
}

int pdlb_program_from_files(const char* const* paths, const pdlb_build_options* options, pdlb_program** program) {
    return assemble(options, program, [&] {
        std::vector<SourceText> parts;
        for (const std::string& path : read_list(paths)) parts.push_back(SourceText::from_file({}, path));
        if (parts.empty()) throw pdlb::InputError("a program needs at least one file");
        return parts;
    });
}

int pdlb_program_from_source(const char* text, const pdlb_build_options* options, pdlb_program** program) {
    return assemble(options, program, [&] { return std::vector{SourceText{"source", need(text, "text")}}; });
}

int pdlb_program_to_bytes(const pdlb_program* program, void** bytes, size_t* size) {
    return creating(bytes, [&] {
        const std::string encoded = encode_program(*need(program, "program")->source);
        *need(size, "size") = encoded.size();
        return copy_for_caller(encoded);
    });
}

int pdlb_program_from_bytes(const void* bytes, size_t size, pdlb_program** program) {
    return creating(program, [&] {
        try {
            return new pdlb_program{decode_program(need_array(static_cast<const std::uint8_t*>(bytes), size, "bytes"))};
        } catch (const nlohmann::json::exception& error) {
            throw pdlb::InputError(fmt::format("these bytes are not a program that pdlb saved: {}", error.what()));
        }
    });
}

void pdlb_program_destroy(pdlb_program* program) {
    delete program;
}
