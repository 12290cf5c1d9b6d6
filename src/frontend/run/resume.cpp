#include "frontend/run/resume.hpp"

#include <algorithm>

#include "frontend/run/command_recorder.hpp"

namespace pdlb::run {

bool JobIdentities::knows_needs_of(io::JobIndex job) const {
    return std::ranges::all_of(entries_[job].needs, [&](io::JobIndex need) { return identities_[need].has_value(); });
}

std::optional<Digest> JobIdentities::work_out(io::JobIndex job, const JournalRecord& record) const {
    if (!knows_needs_of(job)) return std::nullopt;
    Hasher hasher;
    hasher.add(record.cache_key);
    for (const io::Fingerprint& input : record.inputs) hasher.add(input.contents);
    for (const io::WatchedFile& file : record.watched) hasher.add(file.fingerprint.contents);
    for (const io::JobEntry::From from : entries_[job].from) hasher.add(*identities_[from.job]);
    Digest sum;  // The order of jobs in the file must not matter.
    for (const io::JobIndex need : entries_[job].needs)
        sum = {sum.high + identities_[need]->high, sum.low + identities_[need]->low};
    return hasher.add(sum).digest();
}

std::optional<JournalRecord> JobIdentities::record(io::JobIndex job, const io::JobRecord& record,
                                                   const report::JobReport& report, const std::string& device) {
    JournalRecord stored{record.cache_key, {}, device, record.inputs, record.outputs, {}, record.watched};
    identities_[job] = record.complete ? work_out(job, stored) : std::nullopt;
    if (!identities_[job]) return std::nullopt;
    stored.identity = *identities_[job];
    for (const io::NamedArray& array : report.values) stored.values.push_back(array.bytes);
    return stored;
}

ResumeSearch::ResumeSearch(const io::JobFile& file, JournalRecords records, JobIdentities& identities)
    : file_(file), records_(std::move(records)), identities_(identities), maker_(file) {}

std::optional<io::PreparedJob> ResumeSearch::prepare(io::JobIndex job) {
    if (const auto& command = file_.entries[job].command) {
        if (!file_.entries[job].error.empty()) return std::nullopt;
        const auto programs = programs_of(io::CommandWords(command->spec.words), command->spec, finder_);
        return io::PreparedJob{.cache_key = journal_key_of(*command, programs, file_.folders.root)};
    }
    std::vector<io::Product> upstream;
    for (const auto [maker, product] : file_.entries[job].from) upstream.push_back(products_.at(maker)[product]);
    try {
        io::PreparedJob prepared = maker_.make(file_.entries[job], upstream);
        if (!prepared.products.empty()) products_[job] = prepared.products;
        return prepared;
    } catch (const Error&) {
        return std::nullopt;  // The run reports it.
    }
}

bool ResumeSearch::is_unchanged(const std::string& path, const io::Fingerprint& earlier) {
    if (io::has_trusted_stamp(path, earlier)) return true;
    if (earlier.check == io::Fingerprint::Check::stamp) return false;
    const auto [now, is_new] = read_.try_emplace(path);
    if (is_new) now->second = io::fingerprint_of(path);
    return now->second && now->second->contents == earlier.contents;
}

bool ResumeSearch::is_unchanged(const io::WatchedFile& watched) {
    const std::filesystem::path path = file_.path.parent_path() / watched.path;
    std::error_code ignored;
    return watched.exists ? is_unchanged(path, watched.fingerprint) : !std::filesystem::is_regular_file(path, ignored);
}

bool ResumeSearch::is_shared_output(io::JobIndex job, const io::WatchedFile& watched) {
    using enum io::CommandWords::Redirection::Mode;
    for (; searched_jobs_ < file_.entries.size(); ++searched_jobs_) {
        const auto& command = file_.entries[searched_jobs_].command;
        if (!command) continue;
        const io::CommandWords words(command->spec.words);
        std::set<std::string> outputs = redirected_files_of(words, command->spec, write);
        outputs.merge(redirected_files_of(words, command->spec, append));
        for (const std::string& output : outputs)
            redirecting_jobs_[io::path_from(file_.folders.root, output)].push_back(searched_jobs_);
    }
    const auto jobs = redirecting_jobs_.find(watched.path);
    if (jobs == redirecting_jobs_.end() || !std::ranges::binary_search(jobs->second, job)) return false;
    const io::FileCommand& own = *file_.entries[job].command;
    const auto is_it = [&](const auto& path) { return io::path_from(file_.folders.root, path) == watched.path; };
    if (std::ranges::any_of(own.written_files(), is_it) || std::ranges::any_of(own.inputs, is_it)) return false;
    return jobs->second.size() > 1 || io::has_only_grown(file_.path.parent_path() / watched.path, watched.fingerprint);
}

std::optional<ResumeSearch::Found> ResumeSearch::find(io::JobIndex job) {
    if (records_.empty() || !identities_.knows_needs_of(job)) return std::nullopt;
    std::optional<io::PreparedJob> prepared = prepare(job);
    const auto known = prepared ? records_.find(prepared->cache_key) : records_.end();
    if (known == records_.end()) return std::nullopt;

    std::vector<std::string> inputs;
    for (const io::InputFile& input : prepared->inputs) inputs.push_back(input.path);
    const auto unchanged = [this](const std::string& path, const io::Fingerprint& earlier) {
        return is_unchanged(path, earlier);
    };
    const auto holds = [&](const io::WatchedFile& file) { return is_unchanged(file) || is_shared_output(job, file); };
    std::vector<JournalRecord>& candidates = known->second;
    for (auto record = candidates.rbegin(); record != candidates.rend(); ++record) {
        if (identities_.work_out(job, *record) != record->identity) continue;
        if (!std::ranges::equal(inputs, record->inputs, unchanged)) continue;
        if (!std::ranges::all_of(record->watched, holds)) continue;
        // Even if it must run again for its outputs, it is the same job, and those that need it are still done.
        // Not so for a command, which may give other results: its outputs are among the watched files.
        identities_.set(job, record->identity);
        if (!std::ranges::equal(prepared->saves, record->outputs, unchanged)) continue;

        Found found{{.params = std::move(prepared->params)}, record->device, record->rank};
        found.result.products = io::products_without_data(std::move(prepared->products), true);
        if (prepared->reported) found.result.values = std::move(*prepared->reported);
        for (std::size_t index = 0; index < record->values.size(); ++index) {
            found.result.values.at(index).bytes = std::move(record->values[index]);
        }
        candidates.erase(std::next(record).base());  // Of several equal jobs, only as many are done as were recorded.
        return found;
    }
    return std::nullopt;
}

}  // namespace pdlb::run
