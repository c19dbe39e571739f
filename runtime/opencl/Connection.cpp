#include "runtime/opencl/Connection.h"

#include "runtime/Error.h"

#include <map>
#include <mutex>

namespace tenon::runtime::opencl {

std::shared_ptr<const Connection> Connection::to(const DeviceInfo &device) {
  // The references are weak, so nothing is released while the process exits.
  static std::mutex mutex;
  // The extensions are part of the key, since TENON_OPENCL_WITHOUT may change them.
  using Key = std::pair<cl_device_id, std::vector<std::string>>;
  static std::map<Key, std::weak_ptr<const Connection>> connections;
  std::lock_guard lock(mutex);
  std::weak_ptr<const Connection> &known = connections[{device.id, device.extensions}];
  std::shared_ptr<const Connection> connection = known.lock();
  if (!connection)
    known = connection = std::make_shared<Connection>(device);
  return connection;
}

static ContextHandle createContext(const DeviceInfo &device) {
  cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device.platformId), 0};
  return create<ContextHandle>(concat("open ", quote(device.name)), api().CreateContext, properties,
                               1, &device.id, nullptr, nullptr);
}

Connection::Connection(DeviceInfo info)
    : device(std::move(info)), context(createContext(device)), copies(createQueue()) {}

Queue Connection::createQueue() const {
  return create<Queue>("create a queue", api().CreateCommandQueue, context.get(), device.id,
                       CL_QUEUE_PROFILING_ENABLE);
}

Memory Connection::allocate(size_t bytes, std::string_view what, cl_mem_flags flags,
                            const void *host) const {
  if (bytes == 0)
    return nullptr;
  if (bytes > device.maxBufferBytes)
    fail(TENON_UNSUPPORTED, what, " needs a buffer of ", bytes, " bytes, but ", quote(device.name),
         " allows at most ", device.maxBufferBytes);
  auto memory = create<Memory>(concat("allocate ", bytes, " bytes for ", what), api().CreateBuffer,
                               context.get(), flags, bytes, const_cast<void *>(host));
  ++allocated;
  return memory;
}

Memory Connection::allocateTensor(size_t bytes, std::string_view what) const {
  // Such memory is mapped without a copy.
  return allocate(bytes, what,
                  CL_MEM_READ_WRITE | (device.sharesHostMemory ? CL_MEM_ALLOC_HOST_PTR : 0));
}

DeviceBuffer::DeviceBuffer(std::shared_ptr<const Connection> owner, size_t bytes)
    : Buffer(owner.get(), bytes), connection(std::move(owner)),
      handle(connection->allocateTensor(bytes, "a tensor")) {}

void DeviceBuffer::write(const void *data, size_t count) {
  if (count == 0)
    return;
  cl_command_queue queue = connection->copies.get();
  check(connection->transfers.upload(queue, get(), data, count), "copy to the device");
  check(api().Finish(queue), "copy to the device");
}

void DeviceBuffer::read(void *data, size_t count) const {
  if (count == 0)
    return;
  cl_command_queue queue = connection->copies.get();
  check(connection->transfers.download(queue, get(), data, count), "copy from the device");
  check(api().Finish(queue), "copy from the device");
}

void DeviceBuffer::copy(size_t offset, const Buffer &from, size_t fromOffset, size_t count) {
  if (count == 0)
    return;
  cl_command_queue queue = connection->copies.get();
  check(api().EnqueueCopyBuffer(queue, static_cast<const DeviceBuffer &>(from).get(), get(),
                                fromOffset, offset, count, 0, nullptr, nullptr),
        "copy on the device");
  check(api().Finish(queue), "copy on the device");
}

} // namespace tenon::runtime::opencl
