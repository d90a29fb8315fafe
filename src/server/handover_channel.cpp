#include "tidegate/server/handover_channel.hpp"

#include <array>
#include <cstring>

#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include "tidegate/net/worker.hpp"

namespace tidegate::server {

namespace asio = boost::asio;

namespace {

/// The first byte of a message, with room for a descriptor.
struct FirstByte {
  explicit FirstByte(void* byte) : part{byte, 1} {}
  FirstByte(const FirstByte&) = delete;
  FirstByte& operator=(const FirstByte&) = delete;

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

ssize_t send_first_byte(int socket, void* byte, int descriptor) {
  FirstByte first(byte);
  cmsghdr* rights = CMSG_FIRSTHDR(&first.message);
  *rights = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  if (descriptor < 0) first.message.msg_controllen = 0;
  return ::sendmsg(socket, &first.message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t receive_first_byte(int socket, void* byte, Descriptor& descriptor) {
  FirstByte first(byte);
  const ssize_t count = ::recvmsg(socket, &first.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (const cmsghdr* rights = count > 0 ? CMSG_FIRSTHDR(&first.message) : nullptr) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    descriptor.reset(fd);
  }
  return count;
}

using Sizes = std::array<std::uint32_t, 2>;

}  // namespace

HandoverChannel::HandoverChannel(Descriptor socket)
    : socket_(net::Worker::current().executor(), asio::local::stream_protocol(), socket.release()) {}

Task<> HandoverChannel::send(std::string head, std::string payload, int descriptor) {
  if (std::max(head.size(), payload.size()) > max_part_size)
    throw std::runtime_error("a part of the state is over 1 GiB");
  Sizes sizes{static_cast<std::uint32_t>(head.size()), static_cast<std::uint32_t>(payload.size())};
  const std::array<asio::const_buffer, 3> rest{asio::buffer(sizes) + 1, asio::buffer(head),
                                               asio::buffer(payload)};
  try {
    while (send_first_byte(socket_.native_handle(), sizes.data(), descriptor) < 0) {
      if (errno != EAGAIN) throw Closed();
      co_await socket_.async_wait(asio::socket_base::wait_write, asio::use_awaitable);
    }
    co_await asio::async_write(socket_, rest, asio::use_awaitable);
  } catch (const boost::system::system_error&) {
    throw Closed();
  }
}

Task<HandoverChannel::Message> HandoverChannel::receive() {
  Message message;
  Sizes sizes{};
  try {
    for (ssize_t count = 0;
         (count = receive_first_byte(socket_.native_handle(), sizes.data(), message.descriptor)) <= 0;) {
      if (count == 0 || errno != EAGAIN) throw Closed();
      co_await socket_.async_wait(asio::socket_base::wait_read, asio::use_awaitable);
    }
    co_await asio::async_read(socket_, asio::buffer(sizes) + 1, asio::use_awaitable);
    if (std::max(sizes[0], sizes[1]) > max_part_size)
      throw std::runtime_error("the other process does not speak the upgrade's format");
    message.head.resize(sizes[0]);
    message.payload.resize(sizes[1]);
    const std::array<asio::mutable_buffer, 2> parts{asio::buffer(message.head),
                                                    asio::buffer(message.payload)};
    co_await asio::async_read(socket_, parts, asio::use_awaitable);
  } catch (const boost::system::system_error&) {
    throw Closed();
  }
  co_return message;
}

}  // namespace tidegate::server
