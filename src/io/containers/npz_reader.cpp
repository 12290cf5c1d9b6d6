#include <fcntl.h>
#include <fmt/core.h>
#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <list>

#include "io/containers/container.hpp"
#include "io/formats/file_source.hpp"
#include "io/formats/npy.hpp"

namespace pdlb::io {
namespace {

/// The most that deflate can shrink anything.
constexpr std::uint64_t max_deflate_ratio = 1032;
/// A larger member's checksum is verified only if all of it is wanted.
constexpr std::uint64_t max_verified_member_bytes = std::uint64_t{64} << 20U;

using ZipArchive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

[[noreturn]] void fail_in_zip(std::string_view reason) {
    throw InputError(fmt::format("cannot be read as .npz ({}): if it is damaged, fetch or save it again", reason));
}

ZipArchive open_zip(const std::string& path) {
    int code = 0;
    ZipArchive archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
    if (archive) return archive;
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string reason =
        code == ZIP_ER_NOZIP ? "it is no ZIP archive, or is cut short" : zip_error_strerror(&error);
    zip_error_fini(&error);
    fail_in_zip(reason);
}

std::vector<std::string> members_of_zip(zip_t* archive) {
    std::vector<std::string> names;
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
        const char* name = zip_get_name(archive, zip_uint64_t(index), 0);
        if (name == nullptr) fail_in_zip(zip_strerror(archive));
        names.emplace_back(name);
    }
    return names;
}

/// Reads any part of a member. libzip inflates only from the start, which would make a sweep over a stack take the
/// square of its length, so here inflating goes on from the nearest of the places that it has passed.
class ZipMember {
public:
    ZipMember(zip_t* archive, const zip_stat_t& status)
        : status_(status),
          raw_(zip_fopen_index(archive, status.index, ZIP_FL_COMPRESSED), zip_fclose),
          spacing_(std::max<std::uint64_t>(container_piece_bytes, status.size / 256)) {
        if (!raw_) fail_in_zip(zip_strerror(archive));
    }

    void read_at(std::uint64_t offset, std::span<std::byte> out) {
        if (status_.comp_method == ZIP_CM_STORE) return read_raw(offset, out);
        const auto nearest = std::ranges::find_if(passed_, [&](const Inflater& at) { return at.total_out <= offset; });
        const std::uint64_t known = nearest != passed_.end() ? nearest->total_out : 0;
        // After an error there is none.
        std::unique_ptr<Inflater> stream = std::move(stream_);
        if (!stream || stream->total_out > offset || stream->total_out < known)
            stream = std::make_unique<Inflater>(nearest != passed_.end() ? &*nearest : nullptr);
        std::vector<std::byte> skipped(std::min<std::uint64_t>(offset - stream->total_out, container_piece_bytes));
        while (stream->total_out < offset)
            inflate_into(*stream, std::span(skipped).first(std::min(skipped.size(), offset - stream->total_out)));
        for (std::size_t at = 0; at < out.size(); at += container_piece_bytes)
            inflate_into(*stream, out.subspan(at, std::min(container_piece_bytes, out.size() - at)));
        stream_ = std::move(stream);
    }

    void check_sum(uLong sum) const {
        if (sum != status_.crc) fail_in_zip("its checksum is wrong");
    }

private:
    /// zlib's state must stay where it is.
    struct Inflater : z_stream {
        explicit Inflater(Inflater* original) : z_stream() {
            if ((original != nullptr ? inflateCopy(this, original) : inflateInit2(this, -MAX_WBITS)) != Z_OK)
                throw std::bad_alloc();
            avail_in = 0;
        }
        Inflater(const Inflater&) = delete;
        Inflater& operator=(const Inflater&) = delete;
        ~Inflater() { inflateEnd(this); }
    };

    void read_raw(std::uint64_t offset, std::span<std::byte> out) {
        if (zip_fseek(raw_.get(), zip_int64_t(offset), SEEK_SET) != 0) fail_in_zip(zip_file_strerror(raw_.get()));
        while (!out.empty()) {
            const zip_int64_t count = zip_fread(raw_.get(), out.data(), out.size());
            if (count <= 0) fail_in_zip(count == 0 ? "it is cut short" : zip_file_strerror(raw_.get()));
            out = out.subspan(std::size_t(count));
        }
    }

    void inflate_into(Inflater& stream, std::span<std::byte> out) {
        stream.next_out = reinterpret_cast<Bytef*>(out.data());
        stream.avail_out = uInt(out.size());
        while (stream.avail_out > 0) {
            if (stream.avail_in == 0) {
                stream.avail_in = uInt(std::min<std::uint64_t>(input_.size(), status_.comp_size - stream.total_in));
                stream.next_in = reinterpret_cast<Bytef*>(input_.data());
                read_raw(stream.total_in, std::span(input_).first(stream.avail_in));
            }
            const int result = inflate(&stream, Z_NO_FLUSH);
            if (result != Z_OK && (result != Z_STREAM_END || stream.avail_out > 0))
                fail_in_zip(stream.msg != nullptr ? stream.msg : "it is cut short");
        }
        if (stream.total_out >= spacing_ + (passed_.empty() ? 0 : passed_.front().total_out))
            passed_.emplace_front(&stream);
    }

    zip_stat_t status_;
    std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> raw_;
    std::uint64_t spacing_;
    std::array<std::byte, 65536> input_{};
    std::unique_ptr<Inflater> stream_;
    std::list<Inflater> passed_;  // The latest first.
};

zip_stat_t find_member(zip_t* archive, std::string& dataset) {
    constexpr std::string_view extension = ".npy";
    std::vector<std::string> known;
    for (const std::string& name : members_of_zip(archive)) {
        if (name.ends_with(extension) && !name.starts_with("__MACOSX/"))
            known.push_back(name.substr(0, name.size() - extension.size()));
    }
    const auto is_known = [&](const std::string& name) { return std::ranges::count(known, name) > 0; };
    if (dataset.empty() && known.size() == 1) dataset = known[0];
    if (!is_known(dataset) && dataset.starts_with('/') && is_known(dataset.substr(1))) dataset.erase(0, 1);
    if (!is_known(dataset)) refuse_dataset(dataset, known);
    zip_stat_t status;
    if (zip_stat(archive, (dataset + ".npy").c_str(), 0, &status) != 0) fail_in_zip(zip_strerror(archive));
    return status;
}

class NpzReader final : public ContainerReader {
public:
    NpzReader(const std::string& path, std::string dataset)
        : dataset_(std::move(dataset)), archive_(open_zip(path)), status_(find_member(archive_.get(), dataset_)) {
        const bool is_stored = status_.comp_method == ZIP_CM_STORE;
        if (status_.encryption_method != ZIP_EM_NONE || (!is_stored && status_.comp_method != ZIP_CM_DEFLATE))
            throw InputError("is encrypted, or compressed in a way that NumPy never uses: save it with numpy.savez");
        if (status_.comp_size > FileStamp::of(path).size ||
            status_.size > status_.comp_size * (is_stored ? 1 : max_deflate_ratio))
            fail_in_zip(fmt::format("'{}' claims more data than the file holds", dataset_));
        member_.emplace(archive_.get(), status_);
        std::string start(std::min<std::uint64_t>(status_.size, max_npy_header_bytes), '\0');
        member_->read_at(0, std::as_writable_bytes(std::span(start)));
        try {
            header_ = parse_npy_header(start, status_.size);
        } catch (const InputError& error) {
            throw InputError(fmt::format("has the array '{}', which {}", dataset_, error.what()));
        }
    }

    ContainerAnswer describe(const ContainerRequest& request) override {
        const Frames frames = select_frames(header_.shape, request.slice);
        return {.array = {dataset_, header_.type(), ArrayLayout{header_.type(), frames.shape}.scalar_shape(),
                          header_.is_complex, status_.comp_method == ZIP_CM_STORE ? 0 : 1},
                .frames = frames.total};
    }

    void read(const ContainerRequest& request, const Sink& sink) override {
        const Frames frames = select_frames(header_.shape, request.slice);
        const bool is_whole = frames.count == frames.total;
        if (!is_whole && !is_verified_ && status_.size <= max_verified_member_bytes) {
            member_->check_sum(sum_of_first(status_.size));
            is_verified_ = true;
        }
        uLong sum = is_whole ? sum_of_first(header_.data_offset) : 0;
        const ReadAt read_at = [&](std::uint64_t offset, std::span<std::byte> out) {
            member_->read_at(offset, out);
            if (is_whole) sum = add_to_sum(sum, out);
        };
        const std::size_t bytes = count_elements(frames.shape) * header_.type().size();
        std::vector<std::byte> piece;
        for (std::size_t at = 0; at < bytes; at += piece.size()) {
            piece.resize(header_.fortran_order ? bytes : std::min(container_piece_bytes, bytes - at));
            read_npy_data(header_, frames, read_at, at, piece);
            sink(piece);
        }
        if (is_whole) member_->check_sum(sum);
    }

private:
    static uLong add_to_sum(uLong sum, std::span<const std::byte> bytes) {
        return crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    }

    uLong sum_of_first(std::uint64_t count) {
        uLong sum = 0;
        std::vector<std::byte> piece;
        for (std::uint64_t at = 0; at < count; at += piece.size()) {
            piece.resize(std::min<std::uint64_t>(container_piece_bytes, count - at));
            member_->read_at(at, piece);
            sum = add_to_sum(sum, piece);
        }
        return sum;
    }

    std::string dataset_;
    ZipArchive archive_;
    zip_stat_t status_;
    std::optional<ZipMember> member_;
    NpyHeader header_;
    bool is_verified_ = false;
};

}  // namespace

std::unique_ptr<ContainerReader> open_npz(const std::string& path, const std::string& dataset) {
    return std::make_unique<NpzReader>(path, dataset);
}

std::string find_other_in_npz(const std::string& path, const std::vector<std::string>& datasets) {
    if (!read_signature(path, FileStamp::of(path).size).starts_with("PK")) return "";
    for (const std::string& name : members_of_zip(open_zip(path).get())) {
        const auto is_saved = [&](const std::string& dataset) { return name == dataset + ".npy"; };
        if (std::ranges::none_of(datasets, is_saved)) return fmt::format("'{}'", name);
    }
    return "";
}

}  // namespace pdlb::io
