// Every attribute, so that the dialect gets one parser for them all.

include "ir/Attributes.td"
include "ir/extents/Attributes.td"
