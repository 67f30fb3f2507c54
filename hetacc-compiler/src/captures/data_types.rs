//! Describes a type to the runtime, which compares and prints its values without knowing it.

use super::layout::Layout;
use crate::ir::Node;

/// The source of the runtime's `DataType` of plain data.
pub(super) fn data_type(layout: Layout<'_>) -> String {
    let node = layout.0;
    let bytes = layout.bytes();
    match (node.text("tag"), node.text("encoding")) {
        _ if bytes == 0 && node.text("tag") != Some("DW_TAG_structure_type") => {
            "DataType::Struct(\"()\", &[])".to_owned()
        }
        (_, Some("DW_ATE_float")) if bytes == 4 || bytes == 8 => {
            format!("DataType::Float({bytes})")
        }
        (_, Some("DW_ATE_signed")) => format!("DataType::Signed({bytes})"),
        (_, Some("DW_ATE_boolean")) => "DataType::Bool".to_owned(),
        (_, Some(_)) | (Some("DW_TAG_enumeration_type"), _) => {
            format!("DataType::Unsigned({bytes})")
        }
        _ if let Some(element) = layout.target().filter(|_| layout.is_array()) => {
            format!(
                "DataType::Array(&{}, {}, {})",
                data_type(element),
                element.bytes(),
                bytes / element.bytes()
            )
        }
        (Some("DW_TAG_structure_type"), _) => match layout.variants() {
            Some(variants) => enumeration(variants),
            None => {
                let field = |(name, offset, member): (&str, u64, _)| {
                    format!(
                        "({:?}, {offset}, {}), ",
                        name.trim_start_matches("__"),
                        data_type(member)
                    )
                };
                format!(
                    "DataType::Struct({:?}, &[{}])",
                    layout.base_name(),
                    String::from_iter(layout.members().map(field))
                )
            }
        },
        _ => "DataType::Opaque".to_owned(),
    }
}

fn enumeration(variants: Node<'_>) -> String {
    let variant = |member: Node<'_>| {
        let value = Layout::tag_value(member);
        format!(
            "({value:?}, {}), ",
            Layout(member)
                .target()
                .map_or("DataType::Opaque".to_owned(), data_type)
        )
    };
    let tag = variants.node("discriminator");
    let [offset, bytes] =
        ["offset", "size"].map(|field| tag.and_then(|tag| tag.number(field)).unwrap_or(0) / 8);
    format!(
        "DataType::Enum({offset}, {bytes}, &[{}])",
        String::from_iter(variants.list("elements").into_iter().map(variant))
    )
}
