// The dialect's attributes, which Attributes.td documents. Most code uses them through Choices.h
// and weights/Sparsity.h, as plain structs.
#pragma once

#include "ir/Choices.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Sparsity.h"

#define GET_ATTRDEF_CLASSES
#include "ir/Attributes.h.inc"

namespace tenon {

/// The names under which a kernel carries them.
inline constexpr llvm::StringLiteral keyAttr = "tenon.key", scheduleAttr = "tenon.schedule",
                                     tunedAttr = "tenon.tuned", reasonAttr = "tenon.reason",
                                     preferencesAttr = "tenon.preferences",
                                     packingAttr = "tenon.packing", placeAttr = "tenon.place",
                                     sparsityAttr = "tenon.sparsity", pinnedAttr = "tenon.pinned";

/// Like `Attr::get`, but reports invalid parameters as a bug where that would abort.
template <typename Attr, typename... Parameters>
Attr getVerified(mlir::MLIRContext *context, Parameters... parameters) {
  auto emitError = [&] { return mlir::emitError(mlir::UnknownLoc::get(context)); };
  Attr attribute = Attr::getChecked(function_ref<mlir::InFlightDiagnostic()>(emitError), context,
                                    std::move(parameters)...);
  if (!attribute)
    reportBug("the parameters of a #" + Attr::name + " are invalid");
  return attribute;
}

mlir::Attribute toAttribute(mlir::MLIRContext *context, const Packing &packing);

/// Null unless `attribute` is one of the packings.
std::optional<Packing> toPacking(mlir::Attribute attribute);

/// Null unless `attribute` is a layout.
std::optional<Layout> toLayout(mlir::Attribute attribute);

} // namespace tenon
