include { TRIM_READS } from '../modules/trim'
include { ALIGN_READS } from '../modules/align'
include { MARK_DUPLICATES } from '../modules/tidy'

workflow PREPARE {
    take: reads
    main: reads | TRIM_READS | ALIGN_READS | MARK_DUPLICATES
    emit: MARK_DUPLICATES.out
}
