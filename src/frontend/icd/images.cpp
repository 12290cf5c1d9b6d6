// Images and samplers.

#include "frontend/icd/connection.hpp"
#include "frontend/icd/objects.hpp"

namespace pdlb::icd {
namespace {

/// Zero if there is no such format.
std::size_t pixel_bytes_of(const cl_image_format& format) {
    const cl_channel_order order = format.image_channel_order;
    const auto is_any = [](cl_uint value, std::initializer_list<cl_uint> values) {
        return std::ranges::count(values, value) > 0;
    };
    const cl_channel_type type = format.image_channel_data_type;
    if (is_any(type, {CL_UNORM_SHORT_565, CL_UNORM_SHORT_555, CL_UNORM_INT_101010}))
        return !is_any(order, {CL_RGB, CL_RGBx}) ? 0 : type == CL_UNORM_INT_101010 ? 4 : 2;
    const std::size_t channels = is_any(order, {CL_R, CL_A, CL_INTENSITY, CL_LUMINANCE, CL_DEPTH}) ? 1
                                 : is_any(order, {CL_RG, CL_RA, CL_Rx})                            ? 2
                                 : is_any(order, {CL_RGBA, CL_BGRA, CL_ARGB, CL_ABGR, CL_sRGBA, CL_sBGRA, CL_sRGBx})
                                     ? 4
                                     : 0;
    if (is_any(type, {CL_SNORM_INT8, CL_UNORM_INT8, CL_SIGNED_INT8, CL_UNSIGNED_INT8})) return channels;
    if (is_any(type, {CL_SNORM_INT16, CL_UNORM_INT16, CL_SIGNED_INT16, CL_UNSIGNED_INT16, CL_HALF_FLOAT}))
        return 2 * channels;
    return is_any(type, {CL_SIGNED_INT32, CL_UNSIGNED_INT32, CL_FLOAT}) ? 4 * channels : 0;
}

calls::Triple size_of(const cl_image_desc& image) {
    const auto within = [](std::size_t extent, cl_device_info limit) {
        require(extent > 0, CL_INVALID_IMAGE_DESCRIPTOR);
        require(extent <= device_value<std::size_t>(limit), CL_INVALID_IMAGE_SIZE);
        return extent;
    };
    const auto width = [&] { return within(image.image_width, CL_DEVICE_IMAGE2D_MAX_WIDTH); };
    const auto height = [&] { return within(image.image_height, CL_DEVICE_IMAGE2D_MAX_HEIGHT); };
    const auto length = [&] { return within(image.image_array_size, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE); };
    switch (image.image_type) {
        case CL_MEM_OBJECT_IMAGE1D:
            return {width(), 1, 1};
        case CL_MEM_OBJECT_IMAGE1D_BUFFER:
            return {within(image.image_width, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), 1, 1};
        case CL_MEM_OBJECT_IMAGE1D_ARRAY:
            return {width(), length(), 1};
        case CL_MEM_OBJECT_IMAGE2D:
            return {width(), height(), 1};
        case CL_MEM_OBJECT_IMAGE2D_ARRAY:
            return {width(), height(), length()};
        case CL_MEM_OBJECT_IMAGE3D:
            return {within(image.image_width, CL_DEVICE_IMAGE3D_MAX_WIDTH),
                    within(image.image_height, CL_DEVICE_IMAGE3D_MAX_HEIGHT),
                    within(image.image_depth, CL_DEVICE_IMAGE3D_MAX_DEPTH)};
        default:
            throw Failure{CL_INVALID_IMAGE_DESCRIPTOR};
    }
}

cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format* format,
                    const cl_image_desc* description, void* host) {
    const auto image = std::make_shared<_cl_mem>();
    image->context = _cl_context::at(context).shared_from_this();
    require(device_value<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE, CL_INVALID_OPERATION);
    require(format != nullptr && pixel_bytes_of(*format) > 0, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    require(description != nullptr && description->num_mip_levels == 0 && description->num_samples == 0,
            CL_INVALID_IMAGE_DESCRIPTOR);
    image->type = description->image_type;
    ImageShape& shape = image->image.emplace(ImageShape{*format, size_of(*description), pixel_bytes_of(*format)});
    const calls::Triple bytes{shape.size[0] * shape.pixel_bytes, shape.size[1], shape.size[2]};
    cl_mem buffer = description->buffer;
    if (buffer != nullptr && image->type == CL_MEM_OBJECT_IMAGE2D &&
        drivers_info(CL_DEVICE_EXTENSIONS).find("image2d_from_buffer") != std::string::npos)
        Connection::get().ask(calls::Unsupported{"clCreateImage for a 2D image of a buffer"});
    require((image->type == CL_MEM_OBJECT_IMAGE1D_BUFFER) == (buffer != nullptr), CL_INVALID_IMAGE_DESCRIPTOR);
    if (buffer != nullptr) {
        require(_cl_mem::exists(buffer) && !buffer->image && bytes[0] <= buffer->size, CL_INVALID_IMAGE_DESCRIPTOR);
        image->parent = buffer->shared_from_this();
    }
    image->flags = checked_flags(flags, host, image->parent.get());
    const std::size_t row_pitch = description->image_row_pitch;
    const bool has_slices = image->type == CL_MEM_OBJECT_IMAGE3D || image->type == CL_MEM_OBJECT_IMAGE2D_ARRAY ||
                            image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    const std::size_t slice_pitch = has_slices ? description->image_slice_pitch : 0;
    require(host != nullptr || (row_pitch == 0 && slice_pitch == 0), CL_INVALID_IMAGE_DESCRIPTOR);
    shape.host = host_layout_of(image->type, bytes, nullptr, row_pitch, slice_pitch, CL_INVALID_IMAGE_DESCRIPTOR);
    image->size = shape.host.slice_pitch * shape.size[2];

    const calls::CreateImage call{Connection::get().new_id(),
                                  image->flags,
                                  format->image_channel_order,
                                  format->image_channel_data_type,
                                  image->type,
                                  shape.size,
                                  shape.pixel_bytes,
                                  buffer != nullptr ? buffer->range() : calls::Range{}};
    check(Connection::get().ask(call, true).status);
    image->id = call.id;
    return take_host_memory(image, host);
}

cl_mem create_image_with_list(cl_context context, const cl_mem_properties* list, cl_mem_flags flags,
                              const cl_image_format* format, const cl_image_desc* description, void* host) {
    require(list == nullptr || *list == 0, CL_INVALID_PROPERTY);
    cl_mem image = create_image(context, flags, format, description, host);
    image->properties = copy_properties(list, CL_INVALID_PROPERTY);
    return image;
}

cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format* format, std::size_t width,
                       std::size_t height, std::size_t depth, std::size_t row_pitch, std::size_t slice_pitch,
                       void* host) {
    require(width > 0 && height > 0 && depth > 1, CL_INVALID_IMAGE_SIZE);
    const cl_image_desc description{CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, row_pitch, slice_pitch};
    return create_image(context, flags, format, &description, host);
}

cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format* format, std::size_t width,
                       std::size_t height, std::size_t row_pitch, void* host) {
    require(width > 0 && height > 0, CL_INVALID_IMAGE_SIZE);
    const cl_image_desc description{CL_MEM_OBJECT_IMAGE2D, width, height, 0, 0, row_pitch};
    return create_image(context, flags, format, &description, host);
}

void list_formats(cl_context context, cl_mem_flags flags, cl_mem_object_type type, cl_uint room,
                  cl_image_format* formats, cl_uint* count) {
    _cl_context::at(context);
    require(formats == nullptr || room > 0);
    const std::string all = Connection::get().query({calls::Query::Subject::image_formats, flags, type});
    if (formats != nullptr) all.copy(reinterpret_cast<char*>(formats), room * sizeof *formats);
    if (count != nullptr) *count = cl_uint(all.size() / sizeof *formats);
}

std::string image_info(cl_mem handle, cl_image_info name) {
    const _cl_mem& memory = _cl_mem::at(handle);
    require(memory.image.has_value(), CL_INVALID_MEM_OBJECT);
    const ImageShape& shape = *memory.image;
    const bool is_1d_array = memory.type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    const bool is_2d_array = memory.type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    const bool is_3d = memory.type == CL_MEM_OBJECT_IMAGE3D;
    const auto extent = value_info<std::size_t>;
    switch (name) {
        case CL_IMAGE_FORMAT:
            return value_info(shape.format);
        case CL_IMAGE_ELEMENT_SIZE:
            return extent(shape.pixel_bytes);
        case CL_IMAGE_ROW_PITCH:
            return extent(shape.host.row_pitch);
        case CL_IMAGE_SLICE_PITCH:
            return extent(slice_pitch_of(memory));
        case CL_IMAGE_WIDTH:
            return extent(shape.size[0]);
        case CL_IMAGE_HEIGHT:
            return extent(is_2d_array || is_3d || memory.type == CL_MEM_OBJECT_IMAGE2D ? shape.size[1] : 0);
        case CL_IMAGE_DEPTH:
            return extent(is_3d ? shape.size[2] : 0);
        case CL_IMAGE_ARRAY_SIZE:
            return extent(is_1d_array ? shape.size[1] : is_2d_array ? shape.size[2] : 0);
        case CL_IMAGE_BUFFER:
            return value_info(memory.parent.get());
        case CL_IMAGE_NUM_MIP_LEVELS:
        case CL_IMAGE_NUM_SAMPLES:
            return value_info<cl_uint>(0);
        default:
            throw Failure{CL_INVALID_VALUE};
    }
}

cl_sampler create_sampler(cl_context context, cl_bool is_normalized, cl_addressing_mode addressing,
                          cl_filter_mode filter) {
    const auto sampler = std::make_shared<_cl_sampler>();
    sampler->context = _cl_context::at(context).shared_from_this();
    require(device_value<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE, CL_INVALID_OPERATION);
    require(addressing >= CL_ADDRESS_NONE && addressing <= CL_ADDRESS_MIRRORED_REPEAT);
    require(filter == CL_FILTER_NEAREST || filter == CL_FILTER_LINEAR);
    require(is_normalized != CL_FALSE || addressing < CL_ADDRESS_REPEAT);
    sampler->value = {is_normalized != CL_FALSE, addressing, filter};
    return sampler->hand_out();
}

cl_sampler create_sampler_with_list(cl_context context, const cl_sampler_properties* list) {
    std::vector<cl_sampler_properties> given = copy_properties(list, CL_INVALID_VALUE);
    std::map<cl_sampler_properties, cl_uint> values{{CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE},
                                                    {CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP},
                                                    {CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST}};
    for (; list != nullptr && *list != 0; list += 2) {
        require(values.contains(*list));
        values[*list] = cl_uint(list[1]);
    }
    cl_sampler sampler = create_sampler(context, values[CL_SAMPLER_NORMALIZED_COORDS],
                                        values[CL_SAMPLER_ADDRESSING_MODE], values[CL_SAMPLER_FILTER_MODE]);
    sampler->properties = std::move(given);
    return sampler;
}

std::string sampler_info(cl_sampler handle, cl_sampler_info name) {
    const _cl_sampler& sampler = _cl_sampler::at(handle);
    switch (name) {
        case CL_SAMPLER_REFERENCE_COUNT:
            return value_info(sampler.references);
        case CL_SAMPLER_CONTEXT:
            return value_info(sampler.context.get());
        case CL_SAMPLER_NORMALIZED_COORDS:
            return value_info(sampler.value.is_normalized);
        case CL_SAMPLER_ADDRESSING_MODE:
            return value_info(sampler.value.addressing);
        case CL_SAMPLER_FILTER_MODE:
            return value_info(sampler.value.filter);
        case CL_SAMPLER_PROPERTIES:
            return list_info(sampler.properties);
        default:
            throw Failure{CL_INVALID_VALUE};
    }
}

}  // namespace

calls::Layout host_layout_of(cl_mem_object_type type, const calls::Triple& bytes, const void* start,
                             std::size_t row_pitch, std::size_t slice_pitch, cl_int invalid) {
    if (row_pitch == 0) row_pitch = bytes[0];
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice_pitch != 0) row_pitch = std::exchange(slice_pitch, 0);
    if (slice_pitch == 0) slice_pitch = row_pitch * bytes[1];
    const calls::Layout layout{reinterpret_cast<std::uintptr_t>(start), row_pitch, slice_pitch};
    require(layout.end_of(bytes) && row_pitch >= bytes[0] && (bytes[2] == 1 || slice_pitch / row_pitch >= bytes[1]),
            invalid);
    return layout;
}

std::size_t slice_pitch_of(const _cl_mem& image) {
    if (image.type == CL_MEM_OBJECT_IMAGE1D_ARRAY) return image.image->host.row_pitch;
    return image.type == CL_MEM_OBJECT_IMAGE2D_ARRAY || image.type == CL_MEM_OBJECT_IMAGE3D
               ? image.image->host.slice_pitch
               : 0;
}

void add_image_functions(cl_icd_dispatch& table) {
    table.clCreateImage = entry<create_image>;
    table.clCreateImageWithProperties = entry<create_image_with_list>;
    table.clCreateImage2D = entry<create_image_2d>;
    table.clCreateImage3D = entry<create_image_3d>;
    table.clGetSupportedImageFormats = entry<list_formats>;
    table.clGetImageInfo = entry<image_info>;
    table.clCreateSampler = entry<create_sampler>;
    table.clCreateSamplerWithProperties = entry<create_sampler_with_list>;
    table.clRetainSampler = entry<_cl_sampler::retain>;
    table.clReleaseSampler = entry<_cl_sampler::release>;
    table.clGetSamplerInfo = entry<sampler_info>;
}

}  // namespace pdlb::icd
