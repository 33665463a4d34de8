process CALL_VARIANTS {
    label 'deep'

    input:
    tuple val(sample), path(bam)

    output:
    tuple val(sample), path("calls.vcf")

    script:
    """
    bcftools mpileup -q $params.min_mapping_quality -f $params.reference $bam | bcftools call -mv > calls.vcf
    """
}
