// Asio's TLS code is compiled once, here.
#include <boost/asio/ssl/impl/src.hpp>
