//! Every form of instruction that has one right result, and the operands to try it on.

/// What the operands are made to look like.
#[derive(Clone, Copy)]
pub(super) enum Operands {
    Integers,
    Singles,
    Doubles,
}

/// Code that reads some of `a`, `b`, `c` and `e`, and writes `d`. Each has its width after its name,
/// which is 1 for a predicate. `slot` and `cell` point to a copy of `a` in global and shared memory.
pub(super) struct Form {
    pub(super) code: String,
    pub(super) operands: Operands,
    /// The kind of float that it gives, if any. One NaN is then as good as another.
    pub(super) result: Option<Operands>,
}

/// `(x|y)` stands for each of its alternatives.
fn expanded(code: &str) -> Vec<String> {
    let Some((before, rest)) = code.split_once('(') else {
        return vec![code.into()];
    };
    let (choices, after) = rest.split_once(')').unwrap();
    let each = choices.split('|');
    each.flat_map(|choice| expanded(&format!("{before}{choice}{after}")))
        .collect()
}

/// `#` is a width.
const INTEGERS: [(&str, &str); 28] = [
    ("(add|sub|mul.lo).s# d#, a#, b#;", "16 32 64"),
    ("(mul.hi|min|max).(s|u)# d#, a#, b#;", "16 32 64"),
    ("mad.(lo|hi).(s|u)# d#, a#, b#, c#;", "32 64"),
    ("mul.wide.(s|u)16 d32, a16, b16;", ""),
    ("mul.wide.(s|u)32 d64, a32, b32;", ""),
    ("mad.wide.(s|u)32 d64, a32, b32, c64;", ""),
    (
        "setp.eq.b# d1, b#, 0; selp.b# b#, 3, b#, d1; (div|rem).(s|u)# d#, a#, b#;",
        "16 32 64",
    ),
    ("(neg.s|abs.s|not.b)# d#, a#;", "16 32 64"),
    ("(and|or|xor).b# d#, a#, b#;", "16 32 64"),
    ("(and|or|xor).pred d1, a1, b1;", ""),
    ("(not|mov).pred d1, a1;", ""),
    // A narrow shift takes only the low half of its count.
    (
        "and.b32 b32, b32, 0xffff; (shl.b|shr.u|shr.s)# d#, a#, b32;",
        "16 32 64",
    ),
    ("shf.(l|r).(wrap|clamp).b32 d32, a32, c32, b32;", ""),
    ("(popc|clz).b# d32, a#;", "32 64"),
    ("brev.b# d#, a#;", "32 64"),
    (
        "and.b32 a32, a32, 255; and.b32 b32, b32, 255; (bfe.u# d#, c#|bfe.s# d#, c#|bfi.b# d#, c#, e#), a32, b32;",
        "32 64",
    ),
    ("prmt.b32 d32, a32, b32, c32;", ""),
    ("setp.(eq|ne|lt|le|gt|ge).(s|u)# d1, a#, b#;", "16 32 64"),
    ("selp.b# d#, a#, b#, c1;", "16 32 64"),
    (
        "add.cc.u# e#, a#, b#; (addc.cc.u# e#, b#, c#;|) addc.u# d#, a#, c#;",
        "32 64",
    ),
    (
        "sub.cc.u# e#, a#, b#; (subc.cc.u# e#, b#, c#;|) subc.u# d#, a#, c#;",
        "32 64",
    ),
    (
        "(mov.b64 d64, {a32, b32}|mov.b64 d64, {a16, b16, c16, e16}|mov.b64 {e32, d32}, a64|mov.b32 {e16, d16}, a32);",
        "",
    ),
    ("cvt.(s8|u8|s16|u16|s32|u32).(s|u)# d32, a#;", "32 64"),
    ("cvt.(s|u)64.(s8|s16|s32|u8|u16|u32) d64, a32;", ""),
    ("ld.global.(s8|u8|s16|u16) d#, [slot];", "16 32 64"),
    (
        "and.b32 b32, b32, 31; shfl.sync.(bfly|idx|down).b32 d32, c32, b32, (31|0x181f|20), -1;",
        "",
    ),
    (
        "and.b32 b32, b32, 31; shfl.sync.up.b32 d32, c32, b32, (0|0x1800), -1;",
        "",
    ),
    (
        "vote.sync.(ballot.b32 d32|all.pred d1|any.pred d1), (a1|b1), -1;",
        "",
    ),
];

const UPDATES: &str = "(add.u|and.b|or.b|xor.b|exch.b|min.s|min.u|max.s|max.u)";

const FLOATS: [&str; 9] = [
    "(add.rn|sub.rn|mul.rn|div.rn|min|max|copysign).f# d#, a#, b#;",
    "(sqrt.rn|rcp.rn|neg|abs).f# d#, a#;",
    "fma.rn.f# d#, a#, b#, c#;",
    "cvt.(rni|rzi|rmi|rpi).f#.f# d#, a#;",
    "red.global.add.f# [slot], b#; ld.global.b# d#, [slot];",
    "red.shared.add.f# [cell], b#; ld.shared.b# d#, [cell];",
    "setp.(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan).f# d1, a#, b#;",
    "testp.(finite|infinite).f# d1, a#;",
    "cvt.(rzi|rni).(s16.f# d16|u16.f# d16|s32.f# d32|u32.f# d32|s64.f# d64|u64.f# d64), a#;",
];
/// So many of them give floats.
const GIVE_FLOATS: usize = 6;

pub(super) fn forms() -> Vec<Form> {
    let mut forms = Vec::new();
    let mut add = |code: &str, widths: &str, operands, result| {
        let codes = widths
            .split(' ')
            .flat_map(|width| expanded(&code.replace('#', width)));
        forms.extend(codes.map(|code| Form {
            code,
            operands,
            result,
        }));
    };
    for (code, widths) in INTEGERS {
        add(code, widths, Operands::Integers, None);
    }
    for update in [
        format!("atom.global.{UPDATES}# e#, [slot], b#;"),
        "atom.global.cas.b# e#, [slot], b#, c#;".into(),
    ] {
        let code = format!("{update} ld.global.b# d#, [slot]; mad.lo.u# d#, e#, 3, d#;");
        add(&code, "32 64", Operands::Integers, None);
    }
    for (width, floats) in [("32", Operands::Singles), ("64", Operands::Doubles)] {
        for (index, code) in FLOATS.into_iter().enumerate() {
            add(code, width, floats, (index < GIVE_FLOATS).then_some(floats));
        }
        let from_integer = format!("cvt.rn.f{width}.(s|u)# d{width}, a#;");
        add(&from_integer, "16 32 64", Operands::Integers, None);
    }
    add(
        "cvt.f64.f32 d64, a32;",
        "",
        Operands::Singles,
        Some(Operands::Doubles),
    );
    add(
        "cvt.rn.f32.f64 d32, a64;",
        "",
        Operands::Doubles,
        Some(Operands::Singles),
    );
    forms
}

/// Each pair of so many special values is tried, and then as many other operands.
const SPECIALS: usize = 32;
pub(super) const CASES: usize = 2 * SPECIALS * SPECIALS;

impl Operands {
    fn special(self, index: usize) -> u64 {
        let integers: [i64; SPECIALS / 2] = [
            0,
            1,
            2,
            7,
            15,
            16,
            31,
            32,
            63,
            64,
            127,
            255,
            0x7fff,
            0x7fff_ffff,
            0xffff_ffff,
            i64::MAX,
        ];
        let (least, tiniest, most) = match self {
            Operands::Singles => (
                f32::MIN_POSITIVE.into(),
                f32::from_bits(1).into(),
                f32::MAX.into(),
            ),
            _ => (f64::MIN_POSITIVE, f64::from_bits(1), f64::MAX),
        };
        let power = |exponent: u32| (1_u128 << exponent) as f64;
        let floats: [f64; SPECIALS / 2] = [
            0.0,
            0.5,
            1.0,
            1.5,
            2.5,
            0.1,
            tiniest,
            least,
            most,
            f64::INFINITY,
            f64::NAN,
            65535.5,
            power(31),
            power(32),
            power(63),
            power(64),
        ];
        let magnitude = index / 2;
        let is_negative = index % 2 == 1;
        match self {
            Operands::Integers => (integers[magnitude] ^ -i64::from(is_negative)).cast_unsigned(),
            Operands::Singles => {
                u64::from((floats[magnitude] as f32).to_bits() | u32::from(is_negative) << 31)
            }
            Operands::Doubles => floats[magnitude].to_bits() | u64::from(is_negative) << 63,
        }
    }

    /// These must never change, or the recorded results would not be theirs.
    fn ordinary(self, number: usize) -> u64 {
        let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bits = mix(mix(mix(number as u64 + 1)));
        let float = bits.cast_signed() as f64 / (1_u64 << (bits >> 20 & 63)) as f64;
        match self {
            Operands::Integers => bits ^ bits >> 32,
            Operands::Singles => (float as f32).to_bits().into(),
            Operands::Doubles => float.to_bits(),
        }
    }

    pub(super) fn of_case(self, case: usize) -> [u64; 4] {
        let mut operands = std::array::from_fn(|which| self.ordinary(4 * case + which));
        if case < SPECIALS * SPECIALS {
            operands[..2]
                .copy_from_slice(&[case / SPECIALS, case % SPECIALS].map(|it| self.special(it)));
        }
        operands
    }

    pub(super) fn is_nan(self, bits: u64) -> bool {
        match self {
            Operands::Integers => false,
            Operands::Singles => f32::from_bits(bits as u32).is_nan(),
            Operands::Doubles => f64::from_bits(bits).is_nan(),
        }
    }
}
