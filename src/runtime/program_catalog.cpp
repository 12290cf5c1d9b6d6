#include "runtime/program_catalog.hpp"

#include <algorithm>
#include <cassert>

#include "kernel/analysis/alternating_loops.hpp"
#include "support/log.hpp"

namespace pdlb::runtime {
namespace {

constexpr std::size_t max_programs_in_catalog = 4096;
/// The answers about some macros can lead the preprocessor to others, as in a chain of #elif.
constexpr std::size_t max_rounds = 32;

DeviceProgram as_compiled(const std::shared_ptr<const ProgramSource>& source,
                          const std::shared_ptr<const kernel::ProgramAnalysis>& analysis, const MacroValues& macros,
                          const DeviceInfo& device, const Home& home) {
    DeviceProgram program{source, analysis};
    const bool has_own_macros = analysis->unknown_macros.empty();
    // With no proof, the text may differ only by the copies of structs, which no other driver needs.
    const bool takes_text = analysis->is_proof || !source->search_folders.empty() || device.platform == pocl_platform;
    if (analysis->text && has_own_macros && takes_text) program.source = with_text(*source, *analysis->text);
    const bool is_proven = analysis->is_proof && has_own_macros;
    program.guards = std::make_shared<kernel::ProgramGuards>(program.source, analysis, is_proven, macros, home);
    PDLB_LOG(debug, "rewrite", "{} is compiled {}, with {}", source->name,
             program.source == source ? "as it is" : "as preprocessed", is_proven ? "proofs" : "no proof");
    if (!is_proven) {
        program.source = std::make_shared<ProgramSource>(kernel::with_loops_marked(*program.source));
        return program;
    }
    for (const kernel::KernelAnalysis& kernel : analysis->kernels) program.signatures.push_back(&kernel.signature);
    return program;
}

}  // namespace

const KernelSignature* DeviceProgram::signature_of(std::string_view kernel) const {
    const auto found = std::ranges::find(signatures, kernel, &KernelSignature::name);
    return found != signatures.end() ? *found : nullptr;
}

struct ProgramCatalog::Pending {
    struct OnDevice {
        MacroValues macros;
        std::shared_ptr<const kernel::ProgramAnalysis> analysis;
        bool is_settled = false;
    };

    std::shared_ptr<const ProgramSource> source;
    std::vector<OnDevice> devices;
};

ProgramCatalog::ProgramCatalog(const std::vector<DeviceInfo>& devices, const Home& home, const MacroProbe& probe)
    : devices_(devices), home_(home), analyzer_(home) {
    for (const DeviceInfo& device : devices) macros_.emplace_back(device, macros_.size(), home, probe);
}

std::vector<std::shared_ptr<const KnownProgram>> ProgramCatalog::find(
    std::span<const std::shared_ptr<const ProgramSource>> programs) {
    const std::lock_guard lock(mutex_);
    if (known_.size() > max_programs_in_catalog) known_.clear();
    std::vector<Pending> pending;
    for (const auto& program : programs) {
        if (!known_.contains(program->digest))
            pending.push_back({program, std::vector<Pending::OnDevice>(macros_.size())});
    }
    bool has_learned = !pending.empty();
    for (std::size_t round = 0; has_learned && round < max_rounds; ++round) {
        analyze(pending);
        has_learned = false;
        for (Pending& program : pending) has_learned = learn_macros(program) || has_learned;
    }
    for (const Pending& program : pending) {
        auto known = std::make_shared<KnownProgram>();
        for (const Pending::OnDevice& device : program.devices) {
            const auto same = std::ranges::find(*known, device.analysis, &DeviceProgram::analysis);
            const DeviceInfo& info = devices_[known->size()];
            const bool is_shared = same != known->end() && (same->is_proven() || !device.analysis->text);
            known->push_back(is_shared ? *same
                                       : as_compiled(program.source, device.analysis, device.macros, info, home_));
            DeviceProgram& compiled = known->back();
            if (!compiled.is_proven() || device.analysis->has_variables || program.source->is_transient) continue;
            compiled.variants =
                std::make_shared<kernel::ProgramVariants>(compiled.source, device.analysis, device.macros, info, home_);
        }
        known_[program.source->digest] = std::move(known);
    }

    std::vector<std::shared_ptr<const KnownProgram>> results;
    results.reserve(programs.size());
    for (const auto& program : programs) results.push_back(known_.at(program->digest));
    return results;
}

/// Devices that agree on a program's macros, as all do on one that depends on none, share its analysis.
void ProgramCatalog::analyze(std::span<Pending> programs) {
    std::vector<kernel::AnalysisRequest> requests;
    std::vector<Pending::OnDevice*> askers;
    for (Pending& program : programs) {
        for (Pending::OnDevice& device : program.devices) {
            if (device.is_settled) continue;
            requests.push_back({program.source.get(), device.macros});
            askers.push_back(&device);
        }
    }
    auto analyses = analyzer_.analyze(requests);
    assert(analyses.size() == askers.size());
    for (std::size_t index = 0; index < askers.size(); ++index) askers[index]->analysis = std::move(analyses[index]);
}

/// Asks the devices about the macros that the last analyses lacked. False if none has anything new to tell.
bool ProgramCatalog::learn_macros(Pending& program) {
    for (std::size_t index = 0; index < macros_.size(); ++index) {
        Pending::OnDevice& device = program.devices[index];
        device.is_settled = device.is_settled || device.analysis->unknown_macros.empty();
        if (!device.is_settled) macros_[index].ask(device.analysis->unknown_macros, program.source->options);
    }
    bool has_learned = false;
    for (std::size_t index = 0; index < macros_.size(); ++index) {
        Pending::OnDevice& device = program.devices[index];
        if (device.is_settled) continue;
        std::optional<MacroValues> answer = macros_[index].answer();
        if (answer) device.macros.merge(*answer);
        device.is_settled = !answer;
        has_learned = has_learned || answer;
    }
    return has_learned;
}

}  // namespace pdlb::runtime
