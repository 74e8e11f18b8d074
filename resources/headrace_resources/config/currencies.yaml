# ISO 4217 codes, each with roughly how many of its units a US dollar buys. The figures are model-labelled,
# and convert nothing: they only tell a rate that is upside down or in another unit. One that moves too fast has null.
per_dollar: {
  AED: 3.7, AFN: 70, ALL: 90, AMD: 390, ANG: 1.8, AOA: 900, ARS: null, AUD: 1.5, AWG: 1.8, AZN: 1.7, BAM: 1.8, BBD: 2,
  BDT: 120, BGN: 1.8, BHD: 0.38, BIF: 2900, BMD: 1, BND: 1.3, BOB: 6.9, BRL: 5.5, BSD: 1, BTN: 85, BWP: 13, BYN: 3.2,
  BZD: 2, CAD: 1.4, CDF: 2800, CHF: 0.85, CLP: 940, CNY: 7.2, COP: 4100, CRC: 510, CUP: null, CVE: 100, CZK: 23,
  DJF: 180, DKK: 6.7, DOP: 60, DZD: 130, EGP: 40, ERN: 15, ETB: 100, EUR: 0.9, FJD: 2.2, FKP: 0.77, GBP: 0.77,
  GEL: 2.7, GHS: 12, GIP: 0.77, GMD: 70, GNF: 8600, GTQ: 7.7, GYD: 210, HKD: 7.8, HNL: 25, HTG: 130, HUF: 360,
  IDR: 16000, ILS: 3.6, INR: 85, IQD: 1300, IRR: null, ISK: 130, JMD: 160, JOD: 0.71, JPY: 150, KES: 130, KGS: 87,
  KHR: 4000, KMF: 450, KRW: 1400, KWD: 0.31, KYD: 0.83, KZT: 500, LAK: 21000, LBP: null, LKR: 300, LRD: 190, LSL: 18,
  LYD: 5, MAD: 9.7, MDL: 17, MGA: 4500, MKD: 55, MMK: 2100, MNT: 3500, MOP: 8, MRU: 40, MUR: 46, MVR: 15, MWK: 1700,
  MXN: 19, MYR: 4.4, MZN: 64, NAD: 18, NGN: 1000, NIO: 37, NOK: 10, NPR: 140, NZD: 1.7, OMR: 0.38, PAB: 1, PEN: 3.7,
  PGK: 4, PHP: 57, PKR: 280, PLN: 3.9, PYG: 7500, QAR: 3.6, RON: 4.5, RSD: 105, RUB: 90, RWF: 1400, SAR: 3.8,
  SBD: 8.4, SCR: 14, SDG: null, SEK: 10, SGD: 1.3, SHP: 0.77, SLE: 23, SOS: 570, SRD: 35, SSP: null, STN: 22,
  SYP: null, SZL: 18, THB: 34, TJS: 10, TMT: 3.5, TND: 3, TOP: 2.4, TRY: null, TTD: 6.8, TWD: 31, TZS: 2600, UAH: 41,
  UGX: 3700, USD: 1, UYU: 41, UZS: 12500, VES: null, VND: 25000, VUV: 120, WST: 2.7, XAF: 590, XCD: 2.7, XOF: 590,
  XPF: 107, YER: 250, ZAR: 18, ZMW: 25, ZWG: null,
}
# Only the signs that one currency has to itself. A bare $ or ¥ says nothing.
signs: {
  "€": EUR, "£": GBP, "₹": INR, "₩": KRW, "₫": VND, "฿": THB, "₱": PHP, "₺": TRY, "₪": ILS, "₦": NGN, "₽": RUB,
  "₴": UAH, RM: MYR, Rp: IDR, US$: USD, S$: SGD, A$: AUD, AU$: AUD, CA$: CAD, NZ$: NZD, HK$: HKD, NT$: TWD, R$: BRL,
}
