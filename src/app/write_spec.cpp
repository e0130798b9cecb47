#include "app/write_spec.hpp"

#include "app/output_files.hpp"
#include "npuio/spec.hpp"

namespace npuio::app {

std::string write_spec(const Model& model) {
  OutputFiles files;
  files.append(files.create(spec_path(model.name)), as_bytes(spec_template(model)));
  return files.commit(OutputFiles::IfExists::fail).front();
}

}  // namespace npuio::app
