#include "jobfile/job_programs.hpp"

namespace pdlb::core {

std::vector<std::filesystem::path> JobPrograms::headers_of(const Instance& instance) {
    try {
        return assemble(instance, true)->headers;
    } catch (const Error&) {
        return assemble(instance, false)->headers;
    }
}

std::shared_ptr<const ProgramSource> JobPrograms::assemble(const Instance& instance, bool with_macros) {
    const ProgramDefinition& program = instance.definition().program;
    Hasher key;
    const auto add = [&](std::string_view role, const TextTemplate& text) {
        key.add(role).add(text.place().document->path.native());
        key.add(text.is_literal() ? text.literal() : text.expand(instance));
    };
    for (const TextTemplate& source : program.sources) add("source", source);
    for (const TextTemplate& folder : program.include) add("include", folder);
    for (const auto& [name, value] : program.defines) {
        if (with_macros) add("#" + name, value);
    }
    if (program.code) add("code", *program.code);
    if (program.options) add("options", *program.options);
    return programs_.get(key.digest(), [&] {
        return instance.definition().place.blame([&] { return assemble_program(recipe_of(instance, with_macros)); });
    });
}

ProgramRecipe JobPrograms::recipe_of(const Instance& instance, bool with_macros) {
    const ProgramDefinition& program = instance.definition().program;
    ProgramRecipe recipe;
    for (const TextTemplate& source : program.sources) {
        std::string name = source.expand(instance);
        const Document& file = *documents_.open_beside(*source.place().document, name);
        recipe.parts.push_back({std::move(name), file.text, file.path.parent_path()});
    }
    if (program.code) recipe.parts.push_back({"code", program.code->literal(), program.code->place().folder()});
    for (const auto& [name, value] : program.defines) {
        if (with_macros) recipe.defines.emplace_back(name, value.expand(instance));
    }
    for (const TextTemplate& folder : program.include)
        recipe.include_folders.push_back(folder.expand_as_input(instance));
    if (program.options) {
        recipe.options = program.options->expand(instance);
        recipe.folder = program.options->place().folder();
    }
    return recipe;
}

}  // namespace pdlb::core
