include { MEASURE_DEPTH } from '../modules/depth'
include { CALL_VARIANTS } from '../modules/call'
include { FILTER_VARIANTS } from '../modules/filter'

workflow GENOTYPE {
    take: bams
    main:
    MEASURE_DEPTH(bams)
    bams | CALL_VARIANTS | FILTER_VARIANTS
}
