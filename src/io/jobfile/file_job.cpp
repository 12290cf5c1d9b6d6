#include "io/jobfile/file_job.hpp"

#include <algorithm>

#include "io/formats/array_file.hpp"

namespace pdlb::io {
namespace {

Product read_back(Product product) {
    const ArrayHints same{product.layout.type, product.layout.shape};
    ArrayPart part{.dataset = product.saved_dataset};
    if (format_named_by(product.saved_path).is_raw()) part.offset = 0;
    product.data = std::make_shared<SharedData>(open_array_file(product.saved_path, same, part).source);
    return product;
}

}  // namespace

PreparedJob FileJobBuilder::build(const FileJob& job, const ProductLookup& products_of) {
    if (!makers_.contains(job.file)) std::erase_if(makers_, [](const auto& entry) { return entry.first.expired(); });
    JobMaker& maker = makers_.try_emplace(job.file, *job.file).first->second;
    try {
        std::vector<Product> upstream;
        for (const FileJob::Maker& from : job.makers) {
            if (const auto* saved = std::get_if<Product>(&from)) {
                upstream.push_back(read_back(*saved));
                continue;
            }
            const std::span<const Product> made = products_of(std::get<std::size_t>(from));
            if (made.empty()) {  // It gets no step that fails, since it will be skipped.
                return {.spec = {job.entry.name},
                        .params = maker.parameters(job.entry),
                        .error = "a job that it starts from cannot run"};
            }
            upstream.push_back(made[job.entry.from[upstream.size()].product]);
        }
        for (const InputFile& input : job.inputs) {
            if (FileStamp::of(input.path) != input.stamp) refuse_changed(input.path);
        }
        PreparedJob built = maker.make(job.entry, upstream);
        if (job.program) built.spec.program = job.program;
        return built;
    } catch (const std::exception& error) {
        return {.spec = failing_job(job.entry.name, error.what()),
                .params = maker.parameters(job.entry),
                .error = error.what()};
    }
}

std::shared_ptr<const JobFile> header_of(const JobFile& file) {
    return std::make_shared<JobFile>(JobFile{file.path, {file.options.settings, file.options.out}});
}

std::vector<FileJob> file_jobs_of(const JobFile& file) {
    const std::shared_ptr<const JobFile> header = header_of(file);
    std::vector<FileJob> jobs;
    jobs.reserve(file.entries.size());
    for (const JobEntry& entry : file.entries) {
        FileJob& job = jobs.emplace_back(FileJob{header, entry});
        for (const JobEntry::From from : entry.from) job.makers.emplace_back(from.job);
    }
    return jobs;
}

std::vector<PreparedJob> load_jobs(const JobFile& file) {
    FileJobBuilder builder;
    std::vector<PreparedJob> jobs;
    for (const FileJob& job : file_jobs_of(file))
        jobs.push_back(builder.build(job, [&](std::size_t maker) { return std::span(jobs[maker].products); }));
    // Shared data is freed by its last holder, which must be the last job that uses it.
    for (PreparedJob& job : jobs) job.products.clear();
    return jobs;
}

void pin_files(const JobFile& file, std::span<FileJob> jobs) {
    std::vector<bool> follows_command;
    for (PreparedJob& built : load_jobs(file)) {
        FileJob& job = jobs[follows_command.size()];
        follows_command.push_back(job.entry.command || std::ranges::any_of(job.entry.needs, [&](JobIndex need) {
                                      return bool(follows_command[need]);
                                  }));
        if (!job.entry.command) job.program = std::move(built.spec.program);
        if (follows_command.back()) continue;
        job.entry.error = std::move(built.error);
        job.inputs = std::move(built.inputs);
    }
}

std::vector<Product> products_without_data(std::vector<Product> products, bool saved) {
    for (Product& product : products) {
        product.data.reset();
        if (!saved || product.layout.size() == 0) product.saved_path.clear();
    }
    return products;
}

}  // namespace pdlb::io
