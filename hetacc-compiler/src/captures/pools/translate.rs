//! Rewrites the load of a link, so that it gives an address in a pool.

use crate::captures::{array_name, input_name};
use crate::ir::{Edits, Function, Instruction, Op, Site, Value};
use std::collections::HashSet;

/// Starts the name of each load of a link.
pub(crate) const LINK: &str = "%hetacc.link.";

/// `base` is the input that is the value of a link to the start of the pool `array`.
pub(super) fn translate(
    function: &Function,
    site: Site,
    array: usize,
    base: usize,
    edits: &mut Edits,
) {
    let load = &function[site];
    let (Op::Load { address, align, .. }, Some(name)) = (&load.op, &load.result) else {
        unreachable!("a link is loaded")
    };
    let value = format!("{LINK}{}.{}", site.block, site.position);
    let [offset, pointer, is_null] =
        ["offset", "pointer", "null"].map(|role| value.replace("link", role));
    // A choice of null would hide from the analysis which object it is.
    let condition = if is_tested_later(function, name) {
        &is_null
    } else {
        "false"
    };
    edits.replace(
        site,
        vec![
            Instruction {
                result: Some(value.clone()),
                text: format!("load i64, ptr {address}, align {align}"),
                ..load.clone()
            },
            Instruction::written(
                Some(&offset),
                format!("sub i64 {value}, {}", input_name(base)),
            ),
            Instruction::written(
                Some(&pointer),
                format!("getelementptr i8, ptr {}, i64 {offset}", array_name(array)),
            ),
            Instruction::written(Some(&is_null), format!("icmp eq i64 {value}, 0")),
            Instruction {
                text: format!("select i1 {condition}, ptr null, ptr {pointer}"),
                ..load.clone()
            },
        ],
    );
    for (site, user) in function
        .instructions()
        .filter(|(_, user)| user.mentions.contains(name))
    {
        if let Op::Compare {
            predicate,
            right: Value::Null,
            ..
        } = &user.op
        {
            edits.replace(
                site,
                vec![Instruction {
                    text: format!("icmp {predicate} i64 {value}, 0"),
                    ..user.clone()
                }],
            );
        }
    }
}

/// Whether it is compared with null after a `phi` or a `select` has passed it on, as a list's next node is.
fn is_tested_later(function: &Function, loaded: &String) -> bool {
    let mut pending = vec![loaded];
    let mut seen = HashSet::from([loaded]);
    while let Some(name) = pending.pop() {
        for (_, user) in function
            .instructions()
            .filter(|(_, user)| user.mentions.contains(name))
        {
            match user.op {
                Op::Compare {
                    right: Value::Null, ..
                } if name != loaded => return true,
                Op::Phi { .. } | Op::Select { .. } | Op::Cast { .. } => {
                    pending.extend(user.result.iter().filter(|result| seen.insert(result)));
                }
                _ => {}
            }
        }
    }
    false
}
