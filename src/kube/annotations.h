#pragma once

#include "model/job_spec.h"

// Annotations named muster/FIELD, which carry a job's fields.
namespace muster::kube {

// Bindings add it to their pods.
inline constexpr const char* kJobAnnotation = "muster/job";

// Values by the name of the field.
struct Annotated {
  Labels of_job;
  Labels of_group;
};

// The first of them that gives a field counts. An unknown field is an error.
[[nodiscard]] Result<Annotated> fields_in(std::initializer_list<const Labels*> annotations);

[[nodiscard]] Result<> set_fields(const Labels& fields, JobSpec& spec);
[[nodiscard]] Result<> set_fields(const Labels& fields, TaskGroup& group);

}  // namespace muster::kube
