#include "io/jobfile/job_maker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "io/jobfile/buffer_opener.hpp"
#include "io/jobfile/delivery.hpp"
#include "io/jobfile/encoding.hpp"
#include "io/jobfile/job_programs.hpp"
#include "io/jobfile/job_reader.hpp"
#include "io/jobfile/limits.hpp"

namespace pdlb::io {
namespace {

/// Where a shipped program's text has changed and its results have not, stored journals know it by its first digest.
Digest digest_in_journals(const Digest& program) {
    constexpr std::array<std::pair<Digest, Digest>, 2> present_and_first{{
        {{0x54dfd201a9855654, 0x442a8ee5f336fa5a},
         {0xd4e654dcda5f6345, 0x3cb5aa78100a285c}},  // image/sobel, for 8 bits
        {{0x97e2f8a622b21fd3, 0xb1a4550bc49aa0da},
         {0x30e3ae9f7fe820e3, 0x8abe1dd1e8c3734a}},  // image/canny, for 8 bits
    }};
    const auto* found = std::ranges::find(present_and_first, program, &std::pair<Digest, Digest>::first);
    return found != present_and_first.end() ? found->second : program;
}

}  // namespace

class JobMaker::State {
public:
    explicit State(const JobFile& file) : path_(file.path), out_(file.options.out), settings_(file.options.settings) {}

    std::shared_ptr<Instance> instance_of(const JobEntry& entry, std::span<const Product> upstream) {
        if (!text_ || text_->documents != entry.documents) text_.emplace(entry.documents, settings_);
        const auto& definition = text_->reader.read_again({text_->documents->open(path_).get(), entry.offset});
        return std::make_shared<Instance>(definition, entry.bindings, opener_.finder(upstream));
    }

    PreparedJob make(const JobEntry& entry, std::span<const Product> upstream) {
        if (!entry.error.empty()) throw InputError(entry.error);
        const std::shared_ptr<Instance> instance = instance_of(entry, upstream);
        const JobDefinition& definition = instance->definition();
        if (definition.command) {
            definition.command->words[0].place().fail(
                "a command runs only in an isolated pool: set the pool's option \"isolated\", or use pdlb-run");
        }
        instance->check_requirements();
        instance->resolve_all();

        PreparedJob job{
            {.name = entry.name, .device = entry.device, .timeout_s = entry.timeout_s, .tune = definition.tune},
            instance->parameters()};
        job.spec.steps = {[instance](StepRunner& runner) { run_steps(*instance, runner); }};
        Provenance provenance;
        provenance.cache_key.add(entry.device).add(definition.steps.digest);
        for (const std::uint32_t parameter : definition.steps.parameters) {
            provenance.cache_key.add(format_plain_value(instance->value(parameter)));
        }
        if (definition.steps.launch_steps > 0) {
            job.spec.program = text_->programs.of(*instance);
            provenance.cache_key.add(digest_in_journals(job.spec.program->lasting_digest));
        }
        add_buffers(instance, upstream, provenance, job);
        if (definition.split) {
            job.spec.split = std::make_shared<Split>(definition.split(*instance));
            // A wrong promise gives wrong results, so a job runs again when it is corrected.
            provenance.cache_key.add(job.spec.split->dimension.value_or(SIZE_MAX));
            for (const auto& [buffer, bytes, halo] : job.spec.split->buffers)
                provenance.cache_key.add(buffer).add(bytes).add(halo);
        }
        job.cache_key = provenance.cache_key.digest();
        job.inputs = std::move(provenance.inputs);
        for (const std::string& buffer : entry.published) publish(buffer, *instance, upstream, job);
        return job;
    }

private:
    void add_buffers(const std::shared_ptr<Instance>& instance, std::span<const Product> upstream,
                     Provenance& provenance, PreparedJob& job) {
        const std::vector<BufferDefinition>& buffers = instance->definition().buffers;
        Delivery delivery{instance};
        job.spec.buffers.reserve(buffers.size());
        job.layouts.reserve(buffers.size());
        for (BufferIndex index = 0; index < buffers.size(); ++index) {
            const BufferDefinition& buffer = buffers[index];
            const ArrayLayout& layout = job.layouts.emplace_back(instance->layout(index));
            const std::string save = buffer.save ? buffer.save->expand(*instance) : "";
            hash_layout(provenance.cache_key.add(buffer.name).add(save).add(buffer.report ? 1 : 0), layout);
            const bool handled = buffer.save || buffer.expect || buffer.report;
            job.spec.buffers.push_back({buffer.name, layout.type, layout.bytes(),
                                        opener_.contents(index, *instance, upstream, provenance), buffer.readonly,
                                        handled || buffer.output});
            if (layout.shape.size() == 2)
                job.spec.buffers.back().image = {layout.shape[1], layout.shape[0], buffer.integer_image};
            if (buffer.integer_image) provenance.cache_key.add("integer image");
            if (!handled) continue;

            Delivery::Buffer& delivered = delivery.buffers.emplace_back(Delivery::Buffer{index});
            if (buffer.expect) delivered.expectation = opener_.expectation(index, *instance, provenance);
            if (buffer.save) add_save(*instance, upstream, provenance, delivered, job);
            if (buffer.report) add_reported(buffer, layout, job);
        }
        plan_saves(delivery, job);
        delivery.reported = job.reported;
        if (!delivery.buffers.empty()) job.spec.deliver = std::move(delivery);
    }

    void add_save(const Instance& instance, std::span<const Product> upstream, Provenance& provenance,
                  Delivery::Buffer& delivered, PreparedJob& job) {
        const BufferIndex index = delivered.index;
        delivered.save = (out_ / instance.definition().buffers[index].save->expand(instance)).string();
        if (std::ranges::count(job.saves, delivered.save) == 0) job.saves.push_back(delivered.save);
        const ArrayFormat& format = array_format_of(delivered.save);
        delivered.encoding = encoding_of(format, index, instance, opener_, upstream);
        hash_encoding(provenance.cache_key, format, delivered.encoding);
    }

    /// Refuses, before any kernel runs, what could not be saved, and adds the time that saving takes.
    static void plan_saves(const Delivery& delivery, PreparedJob& job) {
        for (const auto& file : delivery.files()) {
            const BufferIndex first = std::ranges::find(delivery.buffers, file.first, &Delivery::Buffer::save)->index;
            delivery.instance->definition().buffers[first].save->place().blame(
                [&] { check_save(file.first, file.second); });
            for (const SavedArray& array : file.second)
                job.spec.encoding_s += encoding_s(format_named_by(file.first), array.layout, array.encoding);
        }
    }

    static void add_reported(const BufferDefinition& buffer, const ArrayLayout& layout, PreparedJob& job) {
        Shape shape = layout.scalar_shape();
        std::ranges::replace(shape, 0, 1);  // Each empty list takes room in the report too.
        if (count_elements(shape) > max_reported_scalars) {
            buffer.place.fail(fmt::format(R"(buffer '{}' has more than the {} values that "report" takes: use "save")",
                                          buffer.name, max_reported_scalars));
        }
        if (!job.reported) job.reported = std::make_shared<std::vector<NamedArray>>();
        job.reported->push_back({buffer.name, layout});
    }

    void publish(const std::string& name, const Instance& instance, std::span<const Product> upstream,
                 PreparedJob& job) {
        const auto buffer = std::ranges::find(job.spec.buffers, name, &BufferSpec::name);
        const auto index = BufferIndex(buffer - job.spec.buffers.begin());
        const auto& save = instance.definition().buffers[index].save;
        const std::string path = save ? (out_ / save->expand(instance)).string() : "";
        buffer->publish = std::make_shared<SharedData>();
        const ArrayFormat& format = format_named_by(path);
        const Encoding encoding = save ? encoding_of(format, index, instance, opener_, upstream) : Encoding{};
        job.products.push_back({name, job.layouts[index], job.cache_key, format.picture ? "" : path, buffer->publish,
                                opener_.picture_traits(index, instance, upstream), encoding.dataset,
                                holds_complex(index, instance, opener_, upstream)});
    }

    /// What is known of one set of documents. A stream has one for each line.
    struct Text {
        Text(std::shared_ptr<Documents> given, const std::vector<Setting>& settings)
            : documents(std::move(given)), reader(documents, settings), programs(*documents) {}

        std::shared_ptr<Documents> documents;
        JobReader reader;
        JobPrograms programs;
    };

    std::filesystem::path path_;
    std::filesystem::path out_;
    std::vector<Setting> settings_;
    std::optional<Text> text_;
    BufferOpener opener_;
};

JobMaker::JobMaker(const JobFile& file) : state_(std::make_unique<State>(file)) {}

JobMaker::~JobMaker() = default;

PreparedJob JobMaker::make(const JobEntry& entry, std::span<const Product> upstream) {
    return state_->make(entry, upstream);
}

std::vector<NamedValue> JobMaker::parameters(const JobEntry& entry) {
    return entry.documents ? state_->instance_of(entry, {})->parameters() : entry.bindings;
}

JobSpec failing_job(std::string name, std::string error) {
    return {.name = std::move(name),
            .steps = {[message = std::move(error)](StepRunner&) { throw InputError(message); }}};
}

}  // namespace pdlb::io
