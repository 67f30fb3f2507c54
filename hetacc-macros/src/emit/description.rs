//! The `static` that tells the runtime about a loop.

use super::Loop;
use super::drive::Variant;
use crate::function::{Function, Marked};
use crate::model::terms::{Kind, TermId};
use crate::model::{Model, Scope, Target};
use crate::syntax;
use hetacc_footprint::{Integer, Operator};
use hetacc_mirror::{Kernel, LineShift};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use syn::spanned::Spanned;

/// The footprint's nodes for the terms that it needs.
#[derive(Default)]
pub(super) struct Nodes {
    nodes: Vec<TokenStream>,
    ids: HashMap<TermId, usize>,
    /// The host's value of each input.
    pub(super) inputs: Vec<TokenStream>,
}

fn variant(value: impl Debug) -> syn::Ident {
    format_ident!("{}", format!("{value:?}"))
}

impl Nodes {
    pub(super) fn of(model: &Model<'_>) -> Nodes {
        let scopes = model.used().flat_map(|scope| match scope {
            Scope::Loop { span, step, .. } => [span, step],
            Scope::Guard { left, right, .. } => [left, right],
        });
        let lengths = model
            .captures
            .arrays
            .iter()
            .map(|array| array.len)
            .chain(model.phantoms.iter().map(|(_, len)| *len));
        let indices = model.accesses.iter().map(|access| access.index);
        let roots = scopes
            .chain(lengths)
            .chain(indices)
            .chain(model.outputs())
            .chain(model.requirements.iter().copied());
        let mut nodes = Nodes::default();
        for id in model.terms.reachable(roots, Kind::sources) {
            let node = nodes.lower(model, id);
            nodes.ids.insert(id, node);
        }
        nodes
    }

    fn push(&mut self, node: TokenStream) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn lower(&mut self, model: &Model<'_>, id: TermId) -> usize {
        let term = model.terms[id];
        let ty = term.ty.map(|ty| ty.integer());
        let integer =
            ty.map(|Integer { bits, signed }| quote!(Integer { bits: #bits, signed: #signed }));
        let (exact, may_not_fit) = match term.kind {
            Kind::Variable(_, definition) => return self.ids[&definition],
            Kind::Constant(value) => (self.push(quote!(Node::Constant(#value))), value > 127),
            Kind::Unknown(number) => (self.push(quote!(Node::Unknown(#integer, #number))), false),
            Kind::Counter(scope) => {
                let scope = model.position_of(scope);
                (self.push(quote!(Node::Counter(#scope))), false)
            }
            Kind::Input(input) => {
                let number = self.inputs.len();
                self.inputs.push(model.terms.inputs[input].host.clone());
                (
                    self.push(quote!(Node::Input(#number))),
                    ty.is_some_and(|ty| ty.bits == 128),
                )
            }
            Kind::Cast(operand) => (self.ids[&operand], true),
            Kind::Binary {
                op, left, right, ..
            } => {
                let (name, left, mut right) = (variant(op), self.ids[&left], self.ids[&right]);
                if let (Operator::Shl | Operator::Shr, Some(ty)) = (op, ty) {
                    // Without overflow checks, a shift takes only the low bits of its amount.
                    let mask = i128::from(ty.bits - 1);
                    let mask = self.push(quote!(Node::Constant(#mask)));
                    right = self.push(quote!(Node::Binary(Operator::And, #right, #mask)));
                }
                (
                    self.push(quote!(Node::Binary(Operator::#name, #left, #right))),
                    true,
                )
            }
        };
        let is_checked = term.is_from_data
            && matches!(
                term.kind,
                Kind::Cast(_)
                    | Kind::Binary {
                        is_bounded: false,
                        ..
                    }
            );
        match integer.filter(|_| may_not_fit) {
            Some(integer) if is_checked => self.push(quote!(Node::Checked(#integer, #exact))),
            Some(integer) => self.push(quote!(Node::Typed(#integer, #exact))),
            None => exact,
        }
    }
}

impl Loop<'_> {
    fn footprint_model(&self, Nodes { nodes, ids, .. }: &Nodes) -> TokenStream {
        let model = &self.model;
        let scopes = model.used().map(|scope| match scope {
            Scope::Loop { parent, span, step } => {
                let parent = parent
                    .map(|parent| model.position_of(parent))
                    .map_or(quote!(None), |parent| quote!(Some(#parent)));
                let (span, step) = (ids[&span], ids[&step]);
                quote!(Scope::Loop { parent: ::core::option::Option::#parent, span: #span,
                    step: #step })
            }
            Scope::Guard {
                parent,
                left,
                relation,
                right,
            } => {
                let (parent, left, relation, right) = (
                    model.position_of(parent),
                    ids[&left],
                    variant(relation),
                    ids[&right],
                );
                quote!(Scope::Guard { parent: #parent, left: #left, relation: Relation::#relation,
                    right: #right })
            }
        });
        let accesses = model.accesses.iter().map(|access| {
            let array = match access.target {
                Target::Array(array) => array,
                Target::Phantom(phantom) => model.captures.arrays.len() + phantom,
            };
            let (scope, index, effect, hoisted) = (
                model.position_of(access.scope),
                ids[&access.index],
                variant(access.effect),
                access.is_hoisted,
            );
            quote!(Access { array: #array, scope: #scope, index: #index, effect: Effect::#effect,
                hoisted: #hoisted })
        });
        let lengths = model
            .captures
            .arrays
            .iter()
            .map(|array| ids[&array.len])
            .chain(model.phantoms.iter().map(|(_, len)| ids[len]));
        let outputs = model
            .outputs()
            .into_iter()
            .chain(model.requirements.iter().copied())
            .map(|output| ids[&output]);
        let (nest, vouched) = (model.levels.len(), crate::model::vouched(self.cx.clauses));
        quote!({
            use __hetacc::footprint::{Access, Effect, Integer, Model, Node, Operator, Relation, Scope};
            Model {
                nodes: &[#(#nodes),*], scopes: &[#(#scopes),*], nest: #nest, vouched: #vouched,
                lengths: &[#(#lengths),*], accesses: &[#(#accesses),*], outputs: &[#(#outputs),*],
            }
        })
    }

    fn instances(&self, kernels: &[Kernel]) -> TokenStream {
        let instances = self
            .generics
            .instances
            .iter()
            .enumerate()
            .map(|(number, instance)| {
                let variants = self.variants();
                let definitions = variants.iter().map(|&own| {
                    let suffix = self.entry_suffix(number, own);
                    let Some(built) = kernels.iter().find(|kernel| kernel.suffix == suffix) else {
                        return quote_spanned!(self.marked.source.for_token.span=>
                        compile_error!("the device compiler made no kernel for this loop"););
                    };
                    let (name, fields) = (variant(own), kernel(built, self.shape(instance, own)));
                    quote!(static #name: __hetacc::Kernel = #fields;)
                });
                let or_first = |wanted| {
                    variant(if variants.contains(&wanted) {
                        wanted
                    } else {
                        variants[0]
                    })
                };
                let (fast, checked) = (or_first(Variant::Fast), or_first(Variant::Checked));
                let [measure, one_pass, narrow, private] = [
                    Variant::Measure,
                    Variant::OnePass,
                    Variant::Narrow,
                    Variant::Private,
                ]
                .map(|own| {
                    let name = variant(own);
                    match variants.contains(&own) {
                        true => quote!(::core::option::Option::Some(&#name)),
                        false => quote!(::core::option::Option::None),
                    }
                });
                quote!({ #(#definitions)* __hetacc::Instance { fast: &#fast, checked: &#checked,
                measure: #measure, one_pass: #one_pass, narrow: #narrow, private: #private } })
            });
        quote!(__hetacc::Kernels::Built(&[#(#instances),*]))
    }

    pub(super) fn description(&self, nodes: &Nodes, kernels: &[Kernel]) -> TokenStream {
        let model = &self.model;
        let names = model
            .captures
            .arrays
            .iter()
            .map(|array| array.key.to_string())
            .chain(model.phantoms.iter().map(|(name, _)| name.clone()));
        let lines = model
            .accesses
            .iter()
            .map(|access| access.at.span().start().line as u32);
        let least_depth = if model.has_scan() || self.cx.clauses.collapse.is_some() {
            model.levels.len()
        } else {
            1
        };
        let (footprint, is_light) = (self.footprint_model(nodes), model.is_light);
        let may_skip_steps = model.may_skip_steps;
        let kernels = self.instances(kernels);
        let later = (self.fused_with.iter())
            .map(|later| quote_spanned!(later.source.for_token.span=> __hetacc::line!()));
        let fields = quote! {
            fused_with: &[#(#later),*],
            model: #footprint, array_names: &[#(#names),*], access_lines: &[#(#lines),*],
            least_depth: #least_depth, is_light: #is_light, may_skip_steps: #may_skip_steps,
            kernels: #kernels,
        };
        definition(
            self.function,
            self.marked,
            self.cx.body.block.to_token_stream(),
            fields,
        )
    }
}

/// The static for a loop that runs as it is written, because of `cause`.
pub(crate) fn unanalysed(function: &Function, marked: &Marked<'_>, cause: &str) -> TokenStream {
    let fields = quote! {
        fused_with: &[],
        model: __hetacc::footprint::Model {
            nodes: &[], scopes: &[], nest: 0, vouched: 0, lengths: &[], accesses: &[], outputs: &[],
        },
        array_names: &[], access_lines: &[], least_depth: 1, is_light: false, may_skip_steps: true,
            kernels: __hetacc::Kernels::Missing(#cause),
    };
    definition(function, marked, TokenStream::new(), fields)
}

fn definition(
    function: &Function,
    marked: &Marked<'_>,
    code: TokenStream,
    fields: TokenStream,
) -> TokenStream {
    let (name, at) = (function.name(), marked.source.for_token.span);
    let mut lines = BTreeMap::new();
    syntax::each_token(code, &mut |token| {
        _ = lines
            .entry(token.span().start().line as u32)
            .or_insert(token.span())
    });
    let raised = syntax::generated("raised", 0);
    let raise = |span: Span| quote_spanned!(span=> __hetacc::raise(#raised));
    let ((lines, raises), otherwise): ((Vec<_>, Vec<_>), _) = (
        lines
            .into_iter()
            .map(|(line, span)| (line, raise(span)))
            .unzip(),
        raise(at),
    );
    // With the span of a token of edition 2015, `::core` would be a module of the user's.
    let place = quote_spanned!(at=> file: __hetacc::file!(), line: __hetacc::line!());
    quote! {
        static __HETACC_LOOP: __hetacc::Loop = __hetacc::Loop::new(__hetacc::Description {
            name: #name, #place, #fields
            raise: |#raised| match #raised.line { #(#lines => #raises,)* _ => #otherwise },
        });
    }
}

fn kernel(built: &Kernel, shape: TokenStream) -> TokenStream {
    let ptx = format!("{}\0", built.ptx);
    let can_panic = built.can_panic;
    let fingerprint = (built.constants.get("hetacc_layouts")).map_or(0, |&bits| bits as u32);
    let stack_bytes = built.stack_bytes;
    let shifts = built.line_shifts.iter().map(
        |LineShift {
             file,
             first,
             last,
             by,
         }| quote!(__hetacc::LineShift { file: #file, lines: #first..=#last, by: #by }),
    );
    quote!(__hetacc::Kernel {
        ptx: #ptx, shape: #shape, can_panic: #can_panic,
        stack_bytes: #stack_bytes, fingerprint: #fingerprint, line_shifts: &[#(#shifts),*],
    })
}
