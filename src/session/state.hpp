#pragma once

#include <map>

#include "session/queue.hpp"

namespace npuio {

class InferenceSession::State {
 public:
  State(LoadedModel loaded, const SessionOptions& options);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { close(); }

  /// The feed's values in the ports' order. Throws if a name is unknown or repeated.
  [[nodiscard]] std::vector<Value> order_inputs(const Feed& feed) const;
  [[nodiscard]] std::vector<std::size_t> get_output_indices(const Names& names) const;
  [[nodiscard]] std::size_t find_port_index(backends::Side side, std::string_view name) const;
  /// The input of that name, or failing that the output.
  [[nodiscard]] std::pair<backends::Side, std::size_t> find_port(std::string_view name) const;

  /// By default on the worker that has the fewest.
  std::shared_ptr<InferRequest::State> create_request(std::optional<int> worker);
  /// The request behind InferenceSession::run_buffers().
  std::shared_ptr<InferRequest::State> get_default_request();

  void check_open() const;
  void close();

  Model model;
  std::shared_ptr<session::SessionContext> context;
  std::shared_ptr<session::Queue> queue;
  std::array<std::vector<NodeArg>, 2> nodes;  ///< by Side, without inputs that have a default
  std::vector<NodeArg> overridable;           ///< the inputs that have a default
  Interface native;

 private:
  void add_ports(backends::Side side, const SessionOptions& options);
  /// The caller holds `requests_mutex_`.
  std::shared_ptr<InferRequest::State> add_request(std::optional<int> worker);

  std::array<std::map<std::string, std::size_t, std::less<>>, 2> port_indices_;
  std::atomic<bool> is_closed_ = false;
  std::mutex requests_mutex_;
  std::vector<std::weak_ptr<InferRequest::State>> requests_;
  std::shared_ptr<InferRequest::State> default_request_;
};

}  // namespace npuio
